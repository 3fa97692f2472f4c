#include "backends/cpu/kv_cache.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// Enough huge pages that the last, partly used one matters little.
constexpr size_t kSlabBytes = size_t{16} << 20;

// Where a head's values lie in a page, in elements.
struct HeadLayout {
  size_t size;

  size_t value(size_t slot) const { return size * kPageSize + slot * round_up(size, kBlock); }
  size_t end() const { return value(kPageSize); }

  size_t bytes(KvType type) const {
    if (type == KvType::kInt8) return end() + sizeof(KvScales);
    return end() * (type == KvType::kFloat16 ? sizeof(Float16) : sizeof(float));
  }
};

template <size_t Stride>
void write_floats(const float* from, size_t count, float* to) {
  for (size_t i = 0; i < count; ++i) to[i * Stride] = from[i];
}

// Returns the codes' scale.
template <size_t Stride>
float write_int8(const float* from, size_t count, int8_t* to) {
  // The order of magnitudes is that of their bits, and integers vectorise.
  int32_t bits = std::bit_cast<int32_t>(1e-30F);  // which keeps the reciprocal finite
  for (size_t i = 0; i < count; ++i)
    bits = std::max(bits, std::bit_cast<int32_t>(std::abs(from[i])));
  const auto greatest = std::bit_cast<float>(bits);
  const float reciprocal = 127 / greatest;
  for (size_t i = 0; i < count; ++i) {
    // The sum rounds to an integer, which lands in its low bits.
    to[i * Stride] = static_cast<int8_t>(std::bit_cast<int32_t>(from[i] * reciprocal + 0x1.8p23F));
  }
  return greatest / 127;
}

// Few heads are longer, and an outlier spread over this many values is small enough.
constexpr size_t kMaxOrder = 128;

// A Hadamard transform of each `order` values, from the pass that pairs those Gap apart. It is a
// constant so that even the first passes vectorise.
template <size_t Gap>
void transform(float* values, size_t count, size_t order) {
  if (Gap == order) return;
  for (float* pairs = values; pairs != values + count; pairs += 2 * Gap) {
    for (size_t i = 0; i < Gap; ++i) {
      const float a = pairs[i];
      const float b = pairs[i + Gap];
      pairs[i] = a + b;
      pairs[i + Gap] = a - b;
    }
  }
  if constexpr (2 * Gap < kMaxOrder) transform<2 * Gap>(values, count, order);
}

float element(KvType type, const std::byte* head, size_t index) {
  if (type == KvType::kFloat32) return reinterpret_cast<const float*>(head)[index];
  if (type == KvType::kFloat16) return reinterpret_cast<const Float16*>(head)[index].to_float();
  return reinterpret_cast<const int8_t*>(head)[index];
}

}  // namespace

KvCache::KvCache(const Transformer& model, const Options& options)
    : kernels_(*options.kernels),
      type_(options.kv_type),
      kv_heads_(model.shape.kv_heads),
      head_size_(model.shape.head_size),
      head_bytes_(HeadLayout{head_size_}.bytes(type_)),
      layers_(model),
      whole_(make_pool(false)),
      windowed_(make_pool(true)) {}

SlabPool<VirtualMemory> KvCache::make_pool(bool windowed) const {
  return {layers_.count(windowed) * kv_heads_ * head_bytes_, kSlabBytes,
          [](size_t bytes) { return VirtualMemory(bytes, VirtualMemory::Pages::kHuge); },
          [](const std::byte* from, size_t bytes, std::byte* to) { std::copy_n(from, bytes, to); }};
}

// A few of a key's values are far larger than the rest, and would leave those only a few of int8's
// steps. A Hadamard transform spreads them over the head, and is its own inverse.
void KvCache::change_basis(float* head) const {
  if (type_ != KvType::kInt8) return;
  const size_t order = std::min(size_t{1} << std::countr_zero(head_size_), kMaxOrder);
  transform<1>(head, head_size_, order);
  const float factor = 1 / std::sqrt(static_cast<float>(order));
  for (float& value : std::span(head, head_size_)) value *= factor;
}

void KvCache::write(std::byte* head, size_t slot, float* key, const float* value) const {
  const HeadLayout at{head_size_};
  if (type_ == KvType::kFloat32) {
    auto* floats = reinterpret_cast<float*>(head);
    write_floats<kPageSize>(key, at.size, floats + slot);
    write_floats<1>(value, at.size, floats + at.value(slot));
  } else if (type_ == KvType::kFloat16) {
    auto* halves = reinterpret_cast<Float16*>(head);
    for (size_t first = 0; first < at.size; first += kBlock) {
      Float16 block[kBlock];
      kernels_.to_float16(key + first, 1, block);
      for (size_t i = first; i < std::min(first + kBlock, at.size); ++i) {
        halves[i * kPageSize + slot] = block[i - first];
      }
    }
    kernels_.to_float16(value, ceil_div(at.size, kBlock), halves + at.value(slot));
  } else {
    auto* codes = reinterpret_cast<int8_t*>(head);
    auto* scales = reinterpret_cast<KvScales*>(head + at.end());
    change_basis(key);
    scales->keys[slot] = write_int8<kPageSize>(key, at.size, codes + slot);
    scales->values[slot] = write_int8<1>(value, at.size, codes + at.value(slot));
  }
}

Tensor KvCache::read(const KvPages& pages, size_t positions, size_t layer, CachePart part) const {
  const auto dimension = [](size_t size) { return static_cast<int64_t>(size); };
  Tensor cache(ElementType::kFloat32,
               {1, dimension(kv_heads_), dimension(positions), dimension(head_size_)});
  float* out = cache.floats().data();
  const HeadLayout at{head_size_};
  const bool keys = part == CachePart::kKeys;
  for (size_t kv_head = 0; kv_head < kv_heads_; ++kv_head) {
    for (size_t position = 0; position < positions; ++position, out += at.size) {
      const std::byte* stored = head(pages, position, layer, kv_head);
      if (stored == nullptr) {
        std::fill_n(out, at.size, 0);
        continue;
      }
      const size_t slot = position % kPageSize;
      for (size_t i = 0; i < at.size; ++i) {
        out[i] = element(type_, stored, keys ? i * kPageSize + slot : at.value(slot) + i);
      }
      if (type_ != KvType::kInt8) continue;
      const auto* scales = reinterpret_cast<const KvScales*>(stored + at.end());
      for (float& value : std::span(out, at.size))
        value *= (keys ? scales->keys : scales->values)[slot];
      if (keys) change_basis(out);
    }
  }
  return cache;
}

}  // namespace tokenmill::cpu
