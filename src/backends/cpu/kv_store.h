#pragma once

#include <cstddef>
#include <vector>

#include "base/os/virtual_memory.h"
#include "model/runner.h"

namespace tokenmill::cpu {

// The bytes of KV pages. They come from the system a slab at a time, and go back once a slab has
// no page in use.
class KvStore final : public PagePool {
 public:
  explicit KvStore(size_t page_bytes);

  void add(PageId id) override;
  void remove(PageId id) noexcept override;
  void copy(PageId from, PageId to) override;

  std::byte* page(PageId id) const {
    return slabs_[id / slab_pages_].memory.data() + id % slab_pages_ * page_bytes_;
  }
  size_t page_bytes() const { return page_bytes_; }

 private:
  struct Slab {
    VirtualMemory memory;
    size_t pages_in_use = 0;
  };

  size_t page_bytes_;  // 0 where no layer has this kind of page
  size_t slab_pages_;
  std::vector<Slab> slabs_;
};

}  // namespace tokenmill::cpu
