#include "base/os/replacing_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/error.h"
#include "base/os/system_error.h"

namespace tokenmill {

ReplacingFile::ReplacingFile(const std::filesystem::path& path) : path_(path) {
  if (path.empty()) fail("cannot write a file with no name");
  std::error_code error;
  target_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
  if (error) fail_to("write", path_, error.value());
  struct stat old{};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  // A rename would put a plain file in the place of a device, such as /dev/null.
  if (replaces && !S_ISREG(old.st_mode)) fail("cannot write {}: it is not a file", path.string());
  scratch_ = (target_.parent_path() / ".tokenmill-XXXXXX").string();
  const int descriptor = mkostemp(scratch_.data(), O_CLOEXEC);
  if (descriptor < 0) fail_to("write", path_, errno);
  if (replaces) fchmod(descriptor, old.st_mode & ACCESSPERMS);  // FAT has no permissions to keep
  file_ = fdopen(descriptor, "wb");
  if (file_ != nullptr) return;
  const int code = errno;
  close(descriptor);
  unlink(scratch_.c_str());
  fail_to("write", path_, code);
}

ReplacingFile::~ReplacingFile() {
  std::fclose(file_);
  if (!scratch_.empty()) unlink(scratch_.c_str());
}

void ReplacingFile::write(std::span<const std::byte> bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), bytes.size(), 1, file_) != 1)
    fail_to("write", path_, errno);
}

// The bytes reach the disk first, so that even a power cut leaves one file or the other whole.
void ReplacingFile::commit() {
  if (std::fflush(file_) != 0 || fsync(fileno(file_)) != 0 ||
      std::rename(scratch_.c_str(), target_.c_str()) != 0) {
    fail_to("write", path_, errno);
  }
  scratch_.clear();
}

}  // namespace tokenmill
