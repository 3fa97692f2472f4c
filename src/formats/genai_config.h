#pragma once

#include <filesystem>

#include "model/config.h"

namespace tokenmill {

// Reads a genai_config.json. The model is in the folder that holds it.
Config read_genai_config(const std::filesystem::path& file);

}  // namespace tokenmill
