#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/float_types.h"

namespace tokenmill {

// Numbered as in ONNX and the C ABI.
enum class ElementType {
  kUndefined,
  kFloat32,
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kInt32,
  kInt64,
  kString,
  kBool,
  kFloat16,
  kFloat64,
  kUint32,
  kUint64,
  kComplex64,
  kComplex128,
  kBfloat16,
};

// Such as "float32". Both fail on a number that is no type.
std::string_view name_of(ElementType type);
size_t size_of(ElementType type);  // 0 for those with no fixed size

// Whether it is float32, float16 or bfloat16. float_type_of fails on any other.
bool is_float(ElementType type);
FloatType float_type_of(ElementType type);

// Such as "[1, 4]".
std::string describe_shape(std::span<const int64_t> shape);

// A dense, row-major array, as callers hand them in and get them back.
class Tensor {
 public:
  // Borrows `data`, or allocates zeros if that is null. Fails on a type with no fixed size, a
  // negative dimension, and more bytes than can be addressed.
  Tensor(ElementType type, std::vector<int64_t> shape, void* data = nullptr);
  Tensor(Tensor&&) = default;
  Tensor& operator=(Tensor&&) = default;

  ElementType type() const { return type_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  void* data() const { return data_; }
  std::span<std::byte> bytes() const { return {static_cast<std::byte*>(data_), byte_count_}; }

  // These fail if the tensor holds another type.
  std::span<float> floats() const { return elements<float>(ElementType::kFloat32); }
  std::span<int32_t> int32s() const { return elements<int32_t>(ElementType::kInt32); }
  std::span<int64_t> int64s() const { return elements<int64_t>(ElementType::kInt64); }

 private:
  template <class T>
  std::span<T> elements(ElementType expected) const {
    expect_type(expected);
    return {static_cast<T*>(data_), byte_count_ / sizeof(T)};
  }
  void expect_type(ElementType expected) const;

  ElementType type_;
  std::vector<int64_t> shape_;
  size_t byte_count_;
  std::vector<std::byte> owned_;
  void* data_;
};

using NamedTensors = std::map<std::string, std::shared_ptr<const Tensor>>;

}  // namespace tokenmill
