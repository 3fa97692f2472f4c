#pragma once

#include <cstddef>
#include <memory>

#include "backends/cpu/options.h"
#include "model/media_encoder.h"
#include "model/speech_encoder.h"

namespace tokenmill::cpu {

// Packs the weights of a valid encoder. Its memories are for a runner of the same options, whose
// model has this shape.
std::unique_ptr<MediaEncoder> make_speech_encoder(const SpeechEncoder& encoder,
                                                  const Shape& decoder, const Options& options);

// What that takes to hold its weights.
size_t packed_bytes(const SpeechEncoder& encoder, const Options& options);

// What the memory of one clip takes.
size_t clip_bytes(const SpeechEncoder& encoder, const Shape& decoder, const Options& options);

}  // namespace tokenmill::cpu
