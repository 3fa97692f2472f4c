#include "backends/cpu/kv_store.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// Enough huge pages that the last, partly used one matters little.
constexpr size_t kSlabBytes = size_t{16} << 20;

}  // namespace

KvStore::KvStore(size_t page_bytes)
    : page_bytes_(page_bytes), slab_pages_(ceil_div(kSlabBytes, std::max<size_t>(page_bytes, 1))) {}

void KvStore::add(PageId id) {
  slabs_.resize(std::max(slabs_.size(), id / slab_pages_ + 1));
  Slab& slab = slabs_[id / slab_pages_];
  if (slab.pages_in_use == 0 && page_bytes_ > 0) {
    slab.memory = VirtualMemory(slab_pages_ * page_bytes_, VirtualMemory::Pages::kHuge);
  }
  ++slab.pages_in_use;
}

void KvStore::remove(PageId id) noexcept {
  Slab& slab = slabs_[id / slab_pages_];
  if (--slab.pages_in_use == 0) slab.memory = {};
}

void KvStore::copy(PageId from, PageId to) { std::copy_n(page(from), page_bytes_, page(to)); }

}  // namespace tokenmill::cpu
