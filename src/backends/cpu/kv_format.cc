#include "backends/cpu/kv_format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

bool is_scaled(KvType type) { return type == KvType::kInt8 || type == KvType::kInt16; }

// Where a head's values lie in a page, in elements.
struct HeadLayout {
  size_t size;

  size_t value(size_t slot) const { return size * kPageSize + slot * round_up(size, kBlock); }
  size_t end() const { return value(kPageSize); }

  // In int16, where value i of a position's key and of its value lie.
  static size_t paired_key(size_t slot, size_t i) { return (i / 2 * kPageSize + slot) * 2 + i % 2; }
  size_t paired_value(size_t slot, size_t i) const {
    return value(slot / 2 * 2) + 2 * i + slot % 2;
  }

  // In bytes: where any scales start, and where they end.
  size_t scales(KvType type) const {
    if (type == KvType::kFloat32) return end() * sizeof(float);
    return end() * (type == KvType::kInt8 ? 1 : 2);
  }
  size_t bytes(KvType type) const {
    return scales(type) + (is_scaled(type) ? sizeof(KvScales) : 0);
  }
};

template <size_t Stride>
void write_floats(const float* from, size_t count, float* to) {
  for (size_t i = 0; i < count; ++i) to[i * Stride] = from[i];
}

// The kernels read whole blocks, and what follows a head is another thread's to write. So these two
// copy a part of a block.
void narrow_block(const Kernels& kernels, const float* from, size_t count, Float16* to) {
  if (count == kBlock) return kernels.to_float16(from, 1, to);
  float padded[kBlock] = {};
  std::copy_n(from, count, padded);
  kernels.to_float16(padded, 1, to);
}

float round_head(const Kernels& kernels, const float* head, size_t size, float length,
                 int16_t* to) {
  if (size % kBlock == 0) return kernels.to_int16(head, size, length, to);
  float padded[kMaxInt16Head];
  std::fill(std::copy_n(head, size, padded), padded + round_up(size, kBlock), 0);
  return kernels.to_int16(padded, size, length, to);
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
  if (type == KvType::kInt16) return reinterpret_cast<const int16_t*>(head)[index];
  return reinterpret_cast<const int8_t*>(head)[index];
}

}  // namespace

KvFormat::KvFormat(const Kernels& kernels, KvType type, size_t head_size)
    : kernels_(&kernels),
      type_(type),
      head_size_(head_size),
      head_bytes_(HeadLayout{head_size}.bytes(type)) {}

// A few of a key's values are far larger than the rest, and would leave those only a few of int8's
// steps. A Hadamard transform spreads them over the head, keeps dot products, and is its
// own inverse.
void KvFormat::change_basis(float* head) const {
  const size_t order = std::min(size_t{1} << std::countr_zero(head_size_), kMaxOrder);
  transform<1>(head, head_size_, order);
  const float factor = 1 / std::sqrt(static_cast<float>(order));
  for (float& value : std::span(head, head_size_)) value *= factor;
}

void KvFormat::prepare_query(float* query) const {
  if (type_ == KvType::kInt8) change_basis(query);
  if (type_ != KvType::kInt16) return;
  int16_t codes[kMaxInt16Head];
  query[head_size_ / 2] = round_head(*kernels_, query, head_size_, kKeyLength, codes);
  std::memcpy(query, codes, head_size_ * sizeof(int16_t));
}

void KvFormat::write(std::byte* head, size_t slot, float* key, const float* value) const {
  const HeadLayout at{head_size_};
  if (type_ == KvType::kFloat32) {
    auto* floats = reinterpret_cast<float*>(head);
    write_floats<kPageSize>(key, at.size, floats + slot);
    write_floats<1>(value, at.size, floats + at.value(slot));
  } else if (type_ == KvType::kFloat16) {
    auto* halves = reinterpret_cast<Float16*>(head);
    for (size_t first = 0; first < at.size; first += kBlock) {
      const size_t count = std::min(kBlock, at.size - first);
      Float16 block[kBlock];
      narrow_block(*kernels_, key + first, count, block);
      for (size_t i = 0; i < count; ++i) halves[(first + i) * kPageSize + slot] = block[i];
      narrow_block(*kernels_, value + first, count, halves + at.value(slot) + first);
    }
  } else if (type_ == KvType::kInt16) {
    auto* stored = reinterpret_cast<int16_t*>(head);
    auto* scales = reinterpret_cast<KvScales*>(head + at.scales(type_));
    int16_t codes[kMaxInt16Head];
    scales->keys[slot] = round_head(*kernels_, key, at.size, kKeyLength, codes);
    for (size_t i = 0; i < at.size; i += 2) {
      std::memcpy(stored + HeadLayout::paired_key(slot, i), codes + i, 2 * sizeof(int16_t));
    }
    scales->values[slot] = round_head(*kernels_, value, at.size, kValueLength, codes);
    for (size_t i = 0; i < at.size; ++i) stored[at.paired_value(slot, i)] = codes[i];
  } else {
    auto* codes = reinterpret_cast<int8_t*>(head);
    auto* scales = reinterpret_cast<KvScales*>(head + at.scales(type_));
    change_basis(key);
    scales->keys[slot] = write_int8<kPageSize>(key, at.size, codes + slot);
    scales->values[slot] = write_int8<1>(value, at.size, codes + at.value(slot));
  }
}

void KvFormat::read(const std::byte* head, size_t slot, CachePart part, float* out) const {
  const HeadLayout at{head_size_};
  const bool keys = part == CachePart::kKeys;
  for (size_t i = 0; i < at.size; ++i) {
    const size_t plain = keys ? i * kPageSize + slot : at.value(slot) + i;
    const size_t paired = keys ? HeadLayout::paired_key(slot, i) : at.paired_value(slot, i);
    out[i] = element(type_, head, type_ == KvType::kInt16 ? paired : plain);
  }
  if (!is_scaled(type_)) return;
  const auto* scales = reinterpret_cast<const KvScales*>(head + at.scales(type_));
  for (float& value : std::span(out, at.size))
    value *= (keys ? scales->keys : scales->values)[slot];
  if (keys && type_ == KvType::kInt8) change_basis(out);
}

}  // namespace tokenmill::cpu
