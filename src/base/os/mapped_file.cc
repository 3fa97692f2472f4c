#include "base/os/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/os/system_error.h"

namespace tokenmill {
namespace {

struct Descriptor {
  int value;
  ~Descriptor() {
    if (value >= 0) close(value);
  }
};

// A clone that was made without Git LFS has a few lines of text in place of each large file.
void refuse_lfs_pointer(int descriptor, size_t size, const std::filesystem::path& path) {
  constexpr size_t kMaxPointerBytes = 1024;
  constexpr std::string_view kOpening = "version https://git-lfs.github.com/spec/";
  std::array<char, kOpening.size()> opening{};
  if (size > kMaxPointerBytes || pread(descriptor, opening.data(), opening.size(), 0) < 0) return;
  if (std::string_view(opening.data(), opening.size()) != kOpening) return;
  fail("{} is a Git LFS pointer, not the file itself; run `git lfs pull` in its repository",
       path.string());
}

}  // namespace

MappedFile::MappedFile(std::filesystem::path path) : path_(std::move(path)) {
  // O_NONBLOCK, because opening a named pipe would wait for a writer.
  const Descriptor file{open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.value < 0 || fstat(file.value, &status) != 0) fail_to("read", path_, errno);
  if (!S_ISREG(status.st_mode)) fail("cannot read {}: it is not a file", path_.string());
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  refuse_lfs_pointer(file.value, size, path_);
  const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.value, 0);
  if (start == MAP_FAILED) fail_to("read", path_, errno);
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
