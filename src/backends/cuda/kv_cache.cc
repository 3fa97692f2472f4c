#include "backends/cuda/kv_cache.h"

#include <algorithm>
#include <vector>

#include "backends/cuda/launch_plans.h"

namespace tokenmill::cuda {
namespace {

// Taking or freeing memory stalls the card, so this is for hundreds of tokens of a large model.
constexpr size_t kSlabBytes = size_t{64} << 20;

}  // namespace

size_t layer_bytes_per_token(const Shape& shape) {
  return shape.kv_heads * head_page_values(head_width_of(shape.head_size)) / kPageSize *
         sizeof(uint16_t);
}

KvCache::KvCache(const Gpu& gpu, const Transformer& model)
    : gpu_(gpu),
      shape_(model.shape),
      layers_(model),
      whole_(make_pool(false)),
      windowed_(make_pool(true)) {}

// Slabs are cleared since a page is copied whole, however few of its positions are written.
SlabPool<Buffer> KvCache::make_pool(bool windowed) const {
  const auto allocate = [&gpu = gpu_](size_t bytes) { return gpu.zeros(bytes); };
  const auto copy = [&gpu = gpu_](const std::byte* from, size_t bytes, std::byte* to) {
    gpu.copy(to, from, bytes);
  };
  const auto transfer = [&gpu = gpu_](const std::byte* from, size_t bytes, std::byte* to) {
    gpu.copy(to, from, bytes);
    gpu.finish();
  };
  const size_t row_bytes = head_width_of(shape_.head_size) * sizeof(uint16_t);
  const auto erase = [row_bytes](std::span<std::byte> page, size_t kept_positions) {
    for (size_t row = 0; row * row_bytes < page.size(); ++row) {
      if (row % kPageSize < kept_positions) continue;
      std::ranges::fill(page.subspan(row * row_bytes, row_bytes), std::byte{});
    }
  };
  return {layers_.count(windowed) * layer_values() * sizeof(uint16_t),
          kSlabBytes,
          {allocate, copy, transfer, erase}};
}

Page KvCache::page(const KvPages& pages, size_t number) const {
  const auto address = [](const SlabPool<Buffer>& pool, PageId id) {
    return id == kNoPage ? nullptr : reinterpret_cast<uint16_t*>(pool.page(id));
  };
  return {address(whole_, pages.whole[number]),
          address(windowed_, layers_.window() > 0 ? pages.windowed[number] : kNoPage)};
}

Tensor KvCache::read(const KvPages& pages, size_t positions, size_t layer, CachePart part) const {
  const auto dimension = [](size_t size) { return static_cast<int64_t>(size); };
  const size_t size = shape_.head_size;
  const int width = head_width_of(size);
  Tensor cache(ElementType::kFloat32,
               {1, dimension(shape_.kv_heads), dimension(positions), dimension(size)});
  std::vector<uint16_t> values;
  for (size_t position = 0; position < positions; ++position) {
    const size_t slot = position % kPageSize;
    if (slot == 0) {
      values.assign(layer_values(), 0);
      if (const uint16_t* stored =
              page(pages, position / kPageSize).kinds[layers_[layer].windowed]) {
        gpu_.copy(values.data(), stored + layer_offset(layer), values.size() * sizeof(uint16_t));
        gpu_.finish();
      }
    }
    for (size_t kv_head = 0; kv_head < shape_.kv_heads; ++kv_head) {
      const size_t first = kv_head * head_page_values(width) +
                           (slot + (part == CachePart::kValues ? kPageSize : 0)) * width;
      widen(FloatType::kFloat16, reinterpret_cast<const std::byte*>(&values[first]), size,
            &cache.floats()[(kv_head * positions + position) * size]);
    }
  }
  return cache;
}

}  // namespace tokenmill::cuda
