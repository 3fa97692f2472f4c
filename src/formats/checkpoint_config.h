#pragma once

#include <filesystem>

#include "model/config.h"

namespace tokenmill {

// What GenAI's model builder would write for the checkpoint with this config.json. Any architecture
// is read, so that its tokenizer can be used: read_checkpoint decides whether it can run.
Config read_checkpoint_config(const std::filesystem::path& file);

}  // namespace tokenmill
