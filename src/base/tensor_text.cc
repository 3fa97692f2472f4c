#include "base/tensor_text.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/float_types.h"

namespace tokenmill {
namespace {

constexpr size_t kValuesAtEachEnd = 8;

// A caller's buffer need not be aligned.
template <class Stored>
struct Values {
  std::span<const std::byte> bytes;

  size_t size() const { return bytes.size() / sizeof(Stored); }
  auto operator[](size_t index) const {
    Stored value;
    std::memcpy(&value, bytes.data() + index * sizeof(Stored), sizeof(Stored));
    if constexpr (std::is_class_v<Stored>) {
      return value.to_float();
    } else {
      return value;
    }
  }
};

template <class Describe>
std::string describe_values(const Tensor& tensor, Describe describe) {
  const std::span<const std::byte> bytes = tensor.bytes();
  switch (tensor.type()) {
    using enum ElementType;
    case kBool:
    case kUint8:
      return describe(Values<uint8_t>{bytes});
    case kInt8:
      return describe(Values<int8_t>{bytes});
    case kUint16:
      return describe(Values<uint16_t>{bytes});
    case kInt16:
      return describe(Values<int16_t>{bytes});
    case kUint32:
      return describe(Values<uint32_t>{bytes});
    case kInt32:
      return describe(Values<int32_t>{bytes});
    case kUint64:
      return describe(Values<uint64_t>{bytes});
    case kInt64:
      return describe(Values<int64_t>{bytes});
    case kFloat16:
      return describe(Values<Float16>{bytes});
    case kBfloat16:
      return describe(Values<BFloat16>{bytes});
    case kFloat32:
    case kComplex64:
      return describe(Values<float>{bytes});
    case kFloat64:
    case kComplex128:
      return describe(Values<double>{bytes});
    default:
      fail("a tensor of {} has no values", name_of(tensor.type()));
  }
}

}  // namespace

std::string sample_of_values(const Tensor& tensor) {
  return describe_values(tensor, [](const auto& values) {
    std::string text;
    for (size_t i = 0; i < values.size(); ++i) {
      if (i == kValuesAtEachEnd && values.size() > 2 * kValuesAtEachEnd) {
        text += " ...";
        i = values.size() - kValuesAtEachEnd;
      }
      text += formatted("{}{}", i == 0 ? "" : " ", values[i]);
    }
    return text;
  });
}

std::string statistics_of_values(const Tensor& tensor) {
  return describe_values(tensor, [](const auto& values) {
    double least = std::numeric_limits<double>::infinity();
    double greatest = -least;
    double sum = 0;
    size_t finite = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      const auto value = static_cast<double>(values[i]);
      if (!std::isfinite(value)) continue;
      least = std::min(least, value);
      greatest = std::max(greatest, value);
      sum += value;
      ++finite;
    }
    if (finite == 0) return std::string("none finite");
    std::string text = formatted("min {:g}, max {:g}, mean {:g}", least, greatest, sum / finite);
    if (finite < values.size()) text += formatted(", {} not finite", values.size() - finite);
    return text;
  });
}

}  // namespace tokenmill
