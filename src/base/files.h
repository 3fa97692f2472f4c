#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace tokenmill {

// The whole of a UTF-8 file, less its byte order mark. Refuses one of more than `max_bytes`.
std::string read_text_file(const std::filesystem::path& path, size_t max_bytes);

// `folder / name`, for a name that came from a model's own files and so may not leave the folder.
std::filesystem::path path_inside(const std::filesystem::path& folder, std::string_view name);

}  // namespace tokenmill
