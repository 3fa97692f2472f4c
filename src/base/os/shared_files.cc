#include "base/os/shared_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/os/system_error.h"

namespace tokenmill {

FileLock::FileLock(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail_to("create", path_, errno);
}

FileLock::~FileLock() { close(descriptor_); }

bool FileLock::try_lock() {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) fail_to("lock", path_, errno);
  return false;
}

void FileLock::lock() {
  if (flock(descriptor_, LOCK_EX) != 0) fail_to("lock", path_, errno);
}

void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to) {
  const int descriptor = open(from.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_to("read", from, errno);
  const int code = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  if (code != 0) fail_to("write", from, code);
  std::filesystem::rename(from, to);
}

}  // namespace tokenmill
