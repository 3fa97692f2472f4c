#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace tokenmill {

// A whole file, mapped read-only. Its pages take memory only once they are read. A Git LFS pointer
// is refused as such.
class MappedFile {
 public:
  explicit MappedFile(std::filesystem::path path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  // Gives back the memory of a part that has been read. It stays readable.
  void release(std::span<const std::byte> part) const;

 private:
  std::filesystem::path path_;
  std::span<const std::byte> bytes_;
};

}  // namespace tokenmill
