#pragma once

#include <cstddef>
#include <vector>

#include "backends/cpu/options.h"
#include "base/os/virtual_memory.h"
#include "model/runner.h"

namespace tokenmill::cpu {

// The bytes of KV pages. They come from the system a slab at a time, and go back once a slab has
// no page in use.
class KvStore {
 public:
  KvStore(const Shape& shape, size_t layers, const Options& options);

  void add(PageId page);
  void remove(PageId page) noexcept;
  void copy(PageId from, PageId to) const;

  // Where one head's keys start. Its values follow them.
  std::byte* head(PageId page, size_t layer, size_t kv_head) const {
    return start(page) + (layer * kv_heads_ + kv_head) * head_bytes_;
  }

  // Stores one position of a head. It reads `key` and `value` in whole blocks.
  void write(std::byte* head, size_t slot, const float* key, const float* value) const;

  // As Runner::read_cache, in fp32.
  Tensor read(std::span<const PageId> pages, size_t positions, size_t layer, CachePart part) const;

  FloatType type() const { return type_; }
  size_t page_bytes() const { return page_bytes_; }

 private:
  struct Slab {
    VirtualMemory memory;
    size_t pages_in_use = 0;
  };

  std::byte* start(PageId page) const {
    return slabs_[page / slab_pages_].memory.data() + page % slab_pages_ * page_bytes_;
  }

  const Kernels& kernels_;
  FloatType type_;
  size_t kv_heads_;
  size_t head_size_;
  size_t head_bytes_;
  size_t page_bytes_;
  size_t slab_pages_;
  std::vector<Slab> slabs_;
};

}  // namespace tokenmill::cpu
