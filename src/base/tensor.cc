#include "base/tensor.h"

#include <array>
#include <limits>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace tokenmill {
namespace {

struct TypeInfo {
  std::string_view name;
  int64_t bytes;  // 0: no fixed size
};

constexpr auto kTypes = std::to_array<TypeInfo>({
    {"undefined", 0},
    {"float32", 4},
    {"uint8", 1},
    {"int8", 1},
    {"uint16", 2},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"string", 0},
    {"bool", 1},
    {"float16", 2},
    {"float64", 8},
    {"uint32", 4},
    {"uint64", 8},
    {"complex64", 8},
    {"complex128", 16},
    {"bfloat16", 2},
});

const TypeInfo& info(ElementType type) {
  const auto index = static_cast<size_t>(type);
  if (index >= kTypes.size()) fail("unknown element type {}", static_cast<int>(type));
  return kTypes[index];
}

size_t count_bytes(ElementType type, std::span<const int64_t> shape) {
  int64_t bytes = info(type).bytes;
  if (bytes == 0) fail("a tensor cannot have the element type {}", info(type).name);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t length = shape[axis];
    if (length < 0) fail("dimension {} of the tensor is negative: {}", axis, length);
    if (length > 0 && bytes > std::numeric_limits<ptrdiff_t>::max() / length) {
      fail("dimension {} makes the tensor too large: {}", axis, length);
    }
    bytes *= length;
  }
  return bytes;
}

}  // namespace

std::string_view name_of(ElementType type) { return info(type).name; }

size_t size_of(ElementType type) { return info(type).bytes; }

bool is_float(ElementType type) {
  return type == ElementType::kFloat32 || type == ElementType::kFloat16 ||
         type == ElementType::kBfloat16;
}

FloatType float_type_of(ElementType type) {
  if (!is_float(type))
    fail("a tensor is {}, and should be float32, float16 or bfloat16", name_of(type));
  if (type == ElementType::kFloat32) return FloatType::kFloat32;
  return type == ElementType::kFloat16 ? FloatType::kFloat16 : FloatType::kBFloat16;
}

std::string describe_shape(std::span<const int64_t> shape) {
  std::string text = "[";
  for (const int64_t length : shape) text += (text.size() > 1 ? ", " : "") + std::to_string(length);
  return text + "]";
}

Tensor::Tensor(ElementType type, std::vector<int64_t> shape, void* data)
    : type_(type),
      shape_(std::move(shape)),
      byte_count_(count_bytes(type, shape_)),
      owned_(data == nullptr ? byte_count_ : 0),
      data_(data == nullptr ? owned_.data() : data) {}

void Tensor::expect_type(ElementType expected) const {
  if (type_ != expected) {
    fail("expected a tensor of {}, but it holds {}", info(expected).name, info(type_).name);
  }
}

}  // namespace tokenmill
