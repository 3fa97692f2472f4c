#include "backends/cpu/kv_cache.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// Calls put(index, value) for a head's values, converted to T.
template <class T, class Put>
void convert(const Kernels& kernels, const float* values, size_t count, const Put& put) {
  if constexpr (std::is_same_v<T, float>) {
    for (size_t i = 0; i < count; ++i) put(i, values[i]);
  } else {
    for (size_t first = 0; first < count; first += kBlock) {
      const size_t size = std::min(kBlock, count - first);
      Float16 halves[kBlock];
      kernels.to_float16(values + first, 1, halves);
      for (size_t i = 0; i < size; ++i) put(first + i, halves[i]);
    }
  }
}

template <class T>
void write_as(const Kernels& kernels, size_t head_size, T* keys, size_t slot, const float* key,
              const float* value) {
  T* values = keys + head_size * kPageSize + slot * round_up(head_size, kBlock);
  convert<T>(kernels, key, head_size, [&](size_t i, T x) { keys[i * kPageSize + slot] = x; });
  convert<T>(kernels, value, head_size, [&](size_t i, T x) { values[i] = x; });
}

}  // namespace

KvCache::KvCache(const Transformer& model, const Options& options)
    : kernels_(*options.kernels),
      type_(options.kv_type),
      kv_heads_(model.shape.kv_heads),
      head_size_(model.shape.head_size),
      head_bytes_((head_size_ + round_up(head_size_, kBlock)) * kPageSize * size_of(type_)),
      places_(place_layers(model)),
      whole_(page_bytes(false)),
      windowed_(page_bytes(true)) {
  for (size_t layer = 0; layer < places_.size(); ++layer) {
    if (places_[layer].windowed) window_ = std::max(window_, model.layers[layer].window);
  }
}

std::vector<KvCache::Place> KvCache::place_layers(const Transformer& model) {
  std::vector<Place> places;
  size_t counts[2] = {};
  for (const Layer& layer : model.layers) {
    const bool windowed = layer.window > 0 && layer.window < max_positions(model);
    places.push_back({windowed, counts[windowed]++});
  }
  return places;
}

size_t KvCache::page_bytes(bool windowed) const {
  return std::ranges::count(places_, windowed, &Place::windowed) * kv_heads_ * head_bytes_;
}

void KvCache::write(std::byte* head, size_t slot, const float* key, const float* value) const {
  if (type_ == FloatType::kFloat16) {
    write_as(kernels_, head_size_, reinterpret_cast<Float16*>(head), slot, key, value);
  } else {
    write_as(kernels_, head_size_, reinterpret_cast<float*>(head), slot, key, value);
  }
}

Tensor KvCache::read(const KvPages& pages, size_t positions, size_t layer, CachePart part) const {
  const auto dimension = [](size_t size) { return static_cast<int64_t>(size); };
  Tensor cache(ElementType::kFloat32,
               {1, dimension(kv_heads_), dimension(positions), dimension(head_size_)});
  float* out = cache.floats().data();
  std::vector<float> page(head_bytes_ / size_of(type_));
  for (size_t kv_head = 0; kv_head < kv_heads_; ++kv_head) {
    for (size_t position = 0; position < positions; ++position) {
      const size_t slot = position % kPageSize;
      if (slot == 0) {
        const std::byte* stored = head(pages, position, layer, kv_head);
        std::ranges::fill(page, 0);
        if (stored != nullptr) widen(type_, stored, page.size(), page.data());
      }
      const float* value = &page[head_size_ * kPageSize + slot * round_up(head_size_, kBlock)];
      for (size_t i = 0; i < head_size_; ++i) {
        *out++ = part == CachePart::kKeys ? page[i * kPageSize + slot] : value[i];
      }
    }
  }
  return cache;
}

}  // namespace tokenmill::cpu
