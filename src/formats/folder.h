#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <system_error>

namespace tokenmill {

// The path of a file that a model may lack. A broken link or an unreadable folder counts as found,
// so that reading gives an error and the model does not quietly load without the file.
inline std::optional<std::filesystem::path> find_file(const std::filesystem::path& folder,
                                                      std::string_view name) {
  std::filesystem::path file = folder / name;
  std::error_code error;
  if (symlink_status(file, error).type() == std::filesystem::file_type::not_found) {
    return std::nullopt;
  }
  return file;
}

}  // namespace tokenmill
