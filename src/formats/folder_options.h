#pragma once

#include <filesystem>

#include "model/config.h"

namespace tokenmill {

// For a graph as a folder's own config describes it. Drops, each with a warning, the options by
// which ONNX Runtime would load code, touch other files or follow an address, unless
// TOKENMILL_TRUST_FOLDERS is on.
void restrain_folder_options(GraphConfig& graph, const std::filesystem::path& folder);

}  // namespace tokenmill
