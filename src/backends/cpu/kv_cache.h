#pragma once

#include <cstddef>
#include <vector>

#include "backends/cpu/kv_format.h"
#include "backends/cpu/options.h"
#include "base/os/virtual_memory.h"
#include "model/kv_pages.h"

namespace tokenmill::cpu {

// A model's KV, in pages.
class KvCache {
 public:
  KvCache(const Transformer& model, const Options& options);

  PagePool& whole_pages() { return whole_; }
  PagePool* windowed_pages() { return window() > 0 ? &windowed_ : nullptr; }
  size_t window() const { return layers_.window(); }

  // Where a head's keys start, in the page that has this position. Its values follow them.
  std::byte* head(const KvPages& pages, size_t position, size_t layer, size_t kv_head) const {
    const auto [windowed, index] = layers_[layer];
    const PageId page = (windowed ? pages.windowed : pages.whole)[position / kPageSize];
    if (page == kNoPage) return nullptr;
    return (windowed ? windowed_ : whole_).page(page) +
           (index * kv_heads_ + kv_head) * format_.head_bytes();
  }

  // As Runner::read_cache, in fp32.
  Tensor read(const KvPages& pages, size_t positions, size_t layer, CachePart part) const;

  const KvFormat& format() const { return format_; }
  size_t layer_bytes_per_token() const { return kv_heads_ * format_.head_bytes() / kPageSize; }
  size_t bytes_per_token() const { return whole_.page_bytes() / kPageSize; }
  size_t window_bytes() const { return windowed_.page_bytes() / kPageSize * window(); }

 private:
  SlabPool<VirtualMemory> make_pool(bool windowed) const;

  KvFormat format_;
  size_t kv_heads_;
  KvLayers layers_;
  SlabPool<VirtualMemory> whole_;
  SlabPool<VirtualMemory> windowed_;
};

}  // namespace tokenmill::cpu
