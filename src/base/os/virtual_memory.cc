#include "base/os/virtual_memory.h"

#include <sys/mman.h>

#include "base/format.h"
#include "base/out_of_memory.h"

namespace tokenmill {

VirtualMemory::VirtualMemory(size_t size, Pages pages) {
  if (size == 0) return;
  constexpr size_t kHugePage = size_t{2} << 20;
  size_t mapped = pages == Pages::kHuge ? size + kHugePage : size;
  start_ = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start_ == MAP_FAILED) throw OutOfMemory(formatted("the system refused {} bytes", size));
  mapping_ = {start_, Unmap{mapped}};
  if (pages == Pages::kHuge) {
    std::align(kHugePage, size, start_, mapped);
    madvise(start_, size, MADV_HUGEPAGE);
  }
}

void VirtualMemory::Unmap::operator()(void* mapping) const { munmap(mapping, size); }

}  // namespace tokenmill
