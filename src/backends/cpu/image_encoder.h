#pragma once

#include <cstddef>
#include <memory>

#include "backends/cpu/options.h"
#include "model/image_encoder.h"
#include "model/media_encoder.h"

namespace tokenmill::cpu {

// Packs the weights. The result takes "input_ids" [rows, tokens] and, if those hold places for
// images, "pixel_values" [rows, tiles, channels, pixels, pixels].
std::unique_ptr<MediaEncoder> make_image_encoder(const ImageEncoder& encoder,
                                                 const Options& options);

size_t packed_bytes(const ImageEncoder& encoder, const Options& options);

}  // namespace tokenmill::cpu
