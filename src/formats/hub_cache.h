#pragma once

#include <filesystem>
#include <string_view>

namespace tokenmill {

// Where huggingface_hub keeps its downloads, by HF_HUB_CACHE, HF_HOME, XDG_CACHE_HOME or HOME.
std::filesystem::path hub_cache_folder();

// The folder of that name if there is one, or else the cached download of "org/model" or
// "org/model/sub/folder".
std::filesystem::path find_model_folder(std::string_view folder_or_hub_name);

}  // namespace tokenmill
