#include "backends/cpu/kv_cache.h"

#include <algorithm>

namespace tokenmill::cpu {
namespace {

// Enough huge pages that the last, partly used one matters little.
constexpr size_t kSlabBytes = size_t{16} << 20;

}  // namespace

KvCache::KvCache(const Transformer& model, const Options& options)
    : format_(*options.kernels, options.kv_type, model.shape.head_size),
      kv_heads_(model.shape.kv_heads),
      layers_(model),
      whole_(make_pool(false)),
      windowed_(make_pool(true)) {}

SlabPool<VirtualMemory> KvCache::make_pool(bool windowed) const {
  const auto allocate = [](size_t bytes) {
    return VirtualMemory(bytes, VirtualMemory::Pages::kHuge);
  };
  const auto copy = [](const std::byte* from, size_t bytes, std::byte* to) {
    std::copy_n(from, bytes, to);
  };
  const auto erase = [format = format_](std::span<std::byte> page, size_t kept_positions) {
    std::vector<float> zeros(round_up(format.head_size(), kBlock));
    for (size_t head = 0; head < page.size(); head += format.head_bytes()) {
      for (size_t slot = kept_positions; slot < kPageSize; ++slot) {
        format.write(&page[head], slot, zeros.data(), zeros.data());
      }
    }
  };
  return {layers_.count(windowed) * kv_heads_ * format_.head_bytes(),
          kSlabBytes,
          {allocate, copy, copy, erase}};
}

Tensor KvCache::read(const KvPages& pages, size_t positions, size_t layer, CachePart part) const {
  const auto dimension = [](size_t size) { return static_cast<int64_t>(size); };
  const size_t size = format_.head_size();
  Tensor cache(ElementType::kFloat32,
               {1, dimension(kv_heads_), dimension(positions), dimension(size)});
  float* out = cache.floats().data();
  for (size_t kv_head = 0; kv_head < kv_heads_; ++kv_head) {
    for (size_t position = 0; position < positions; ++position, out += size) {
      if (const std::byte* stored = head(pages, position, layer, kv_head)) {
        format_.read(stored, position % kPageSize, part, out);
      } else {
        std::fill_n(out, size, 0);
      }
    }
  }
  return cache;
}

}  // namespace tokenmill::cpu
