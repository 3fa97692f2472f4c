#pragma once

#include <cstddef>

#include "backends/cuda/gpu.h"
#include "model/kv_pages.h"

namespace tokenmill::cuda {

// What one layer keeps for a position.
size_t layer_bytes_per_token(const Shape& shape);

// A model's KV on the card.
class KvCache {
 public:
  KvCache(const Gpu& gpu, const Transformer& model);

  const KvLayers& layers() const { return layers_; }
  PagePool& whole_pages() { return whole_; }
  PagePool* windowed_pages() { return layers_.window() > 0 ? &windowed_ : nullptr; }

  // Where a sequence's page of this number is.
  Page page(const KvPages& pages, size_t number) const;
  // In values, from the start of a page.
  size_t layer_offset(size_t layer) const { return layers_[layer].index * layer_values(); }

  // As Runner::read_cache, in fp32.
  Tensor read(const KvPages& pages, size_t positions, size_t layer, CachePart part) const;

 private:
  size_t layer_values() const {
    return layer_bytes_per_token(shape_) * kPageSize / sizeof(uint16_t);
  }
  SlabPool<Buffer> make_pool(bool windowed) const;

  const Gpu& gpu_;
  Shape shape_;
  KvLayers layers_;
  SlabPool<Buffer> whole_;
  SlabPool<Buffer> windowed_;
};

}  // namespace tokenmill::cuda
