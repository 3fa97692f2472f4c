#include "base/os/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"

namespace tokenmill {
namespace {

struct Descriptor {
  int value;
  ~Descriptor() {
    if (value >= 0) close(value);
  }
};

[[noreturn]] void fail_to_read(const std::filesystem::path& path) {
  const int code = errno;
  fail("cannot read {}: {}", path.string(), std::generic_category().message(code));
}

}  // namespace

MappedFile::MappedFile(std::filesystem::path path) : path_(std::move(path)) {
  // O_NONBLOCK, because opening a named pipe would wait for a writer.
  const Descriptor file{open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.value < 0 || fstat(file.value, &status) != 0) fail_to_read(path_);
  if (!S_ISREG(status.st_mode)) fail("cannot read {}: it is not a file", path_.string());
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.value, 0);
  if (start == MAP_FAILED) fail_to_read(path_);
  bytes_ = {static_cast<const std::byte*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::release(std::span<const std::byte> part) const {
  if (part.empty()) return;
  // Reading one byte can map up to a huge page around it, so the neighbourhood goes too.
  constexpr size_t kNeighbourhood = size_t{2} << 20;
  const auto offset = static_cast<size_t>(part.data() - bytes_.data());
  const size_t first = offset / kNeighbourhood * kNeighbourhood;
  const size_t end = std::min(round_up(offset + part.size(), kNeighbourhood), bytes_.size());
  madvise(const_cast<std::byte*>(bytes_.data()) + first, end - first, MADV_DONTNEED);
}

}  // namespace tokenmill
