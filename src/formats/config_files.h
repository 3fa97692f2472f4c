#pragma once

#include <string_view>

#include "model/config.h"

namespace tokenmill {

// Reads the folder's genai_config.json or, if it has none, its config.json.
Config load_config(std::string_view folder_or_hub_name);

// Merges JSON in the form of genai_config.json. A failure leaves the config as it was.
void overlay_config(Config& config, std::string_view json);

}  // namespace tokenmill
