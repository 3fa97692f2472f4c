#include "backends/cpu/kv_store.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// Enough huge pages that the last, partly used one matters little.
constexpr size_t kSlabBytes = size_t{16} << 20;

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

KvStore::KvStore(const Shape& shape, size_t layers, const Options& options)
    : kernels_(*options.kernels),
      type_(options.kv_type),
      kv_heads_(shape.kv_heads),
      head_size_(shape.head_size),
      head_bytes_((head_size_ + round_up(head_size_, kBlock)) * kPageSize * size_of(type_)),
      page_bytes_(layers * kv_heads_ * head_bytes_),
      slab_pages_(ceil_div(kSlabBytes, page_bytes_)) {}

void KvStore::add(PageId page) {
  slabs_.resize(std::max(slabs_.size(), page / slab_pages_ + 1));
  Slab& slab = slabs_[page / slab_pages_];
  if (slab.pages_in_use == 0) {
    slab.memory = VirtualMemory(slab_pages_ * page_bytes_, VirtualMemory::Pages::kHuge);
  }
  ++slab.pages_in_use;
}

void KvStore::remove(PageId page) noexcept {
  Slab& slab = slabs_[page / slab_pages_];
  if (--slab.pages_in_use == 0) slab.memory = {};
}

void KvStore::copy(PageId from, PageId to) const {
  std::memcpy(start(to), start(from), page_bytes_);
}

void KvStore::write(std::byte* head, size_t slot, const float* key, const float* value) const {
  if (type_ == FloatType::kFloat16) {
    write_as(kernels_, head_size_, reinterpret_cast<Float16*>(head), slot, key, value);
  } else {
    write_as(kernels_, head_size_, reinterpret_cast<float*>(head), slot, key, value);
  }
}

Tensor KvStore::read(std::span<const PageId> pages, size_t positions, size_t layer,
                     CachePart part) const {
  const auto dimension = [](size_t size) { return static_cast<int64_t>(size); };
  Tensor cache(ElementType::kFloat32,
               {1, dimension(kv_heads_), dimension(positions), dimension(head_size_)});
  float* out = cache.floats().data();
  std::vector<float> page(head_bytes_ / size_of(type_));
  for (size_t kv_head = 0; kv_head < kv_heads_; ++kv_head) {
    for (size_t position = 0; position < positions; ++position) {
      const size_t slot = position % kPageSize;
      if (slot == 0) {
        widen(type_, head(pages[position / kPageSize], layer, kv_head), page.size(), page.data());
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
