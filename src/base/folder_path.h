#pragma once

#include <filesystem>

namespace tokenmill {

// For a folder that names will be added to. If memory runs out as libstdc++ adds a name to a path
// that ends in a slash, it corrupts the heap.
inline std::filesystem::path without_final_slash(const std::filesystem::path& folder) {
  return folder.has_filename() ? folder : folder.parent_path();
}

}  // namespace tokenmill
