#pragma once

#include <optional>

#include "model/config.h"
#include "model/image_encoder.h"
#include "model/settings.h"

namespace tokenmill {

// The validated encoder of a SmolVLM checkpoint, and nothing for any other model. It reads and
// fails as read_checkpoint does.
std::optional<ImageEncoder> read_image_encoder(const Config& config, CheckpointWeights weights);

}  // namespace tokenmill
