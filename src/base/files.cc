#include "base/files.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/mapped_file.h"

namespace tokenmill {

std::string read_text_file(const std::filesystem::path& path, size_t max_bytes) {
  const MappedFile file(path);
  std::string_view text(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
  if (text.size() > max_bytes) {
    fail("{} has {} bytes, and the limit is {}", path.string(), text.size(), max_bytes);
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return std::string(text);
}

std::filesystem::path path_inside(const std::filesystem::path& folder, std::string_view name) {
  const std::filesystem::path relative(name);
  if (relative.has_root_path() || name.find('\0') != std::string_view::npos ||
      std::ranges::find(relative, "..") != relative.end()) {
    fail("the file name \"{}\" leaves the model's folder {}", name, folder.string());
  }
  return folder / relative;
}

}  // namespace tokenmill
