#pragma once

#include <filesystem>

// For writing files that other processes use at the same time.
namespace tokenmill {

// An exclusive advisory lock, of the kind that Python's filelock takes. It ends with the object or
// the process. The file is created if need be.
class FileLock {
 public:
  explicit FileLock(std::filesystem::path path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  bool try_lock();
  void lock();

 private:
  std::filesystem::path path_;
  int descriptor_;
};

// Renames once the bytes are on the disk, so that `to` is whole even after a power cut.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace tokenmill
