#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <span>
#include <string>

namespace tokenmill {

// A file that takes the place of `path` whole, or not at all. Until `commit` it has another name,
// beside that one. It keeps the permissions of the file that it replaces, or is its owner's alone.
class ReplacingFile {
 public:
  explicit ReplacingFile(const std::filesystem::path& path);
  ~ReplacingFile();
  ReplacingFile(const ReplacingFile&) = delete;
  ReplacingFile& operator=(const ReplacingFile&) = delete;

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path target_;  // where any link leads
  std::string scratch_;           // empty once it has been renamed
  std::FILE* file_ = nullptr;
};

}  // namespace tokenmill
