#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/float_types.h"
#include "formats/onnx/file.h"
#include "formats/onnx/wire.h"

namespace tokenmill::onnx {

// ONNX's codes. A file may hold others.
enum class ElementType : int64_t {
  kUndefined = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kInt32 = 6,
  kInt64 = 7,
  kFloat16 = 10,
  kBFloat16 = 16,
  kUint4 = 21,
  kInt4 = 22,
};

std::string name_of(ElementType type);

// These two are for the types named above, and the second for those that are floats.
int bits_of(ElementType type);
FloatType float_type_of(ElementType type);

using Integers = std::vector<int64_t>;

// Such as "[2, 3]".
std::string describe(const Integers& values);

struct Tensor {
  std::string_view name;
  ElementType type = ElementType::kUndefined;
  Integers dims;     // none negative
  size_t count = 0;  // their product
  // The values, row-major. For the types named above, their size has been checked. There is no
  // data if they are written out one by one, as is usual only for a few integers.
  FileBytes data;
  Integers listed_integers;
};

// Reads TensorProto messages, and opens the files beside the model that they refer to.
class TensorReader {
 public:
  // Both arguments must outlive the reader.
  TensorReader(const File& model, const ModelData& data) : model_(model), model_data_(data) {}

  Tensor read(WireReader message);

 private:
  using Entries = std::map<std::string_view, std::string_view>;

  FileBytes find_external(const Tensor& tensor, const Entries& entries);
  [[noreturn]] void fail_as_damaged(const Tensor& tensor, std::string_view reason) const;

  const File& model_;
  const ModelData& model_data_;
  std::map<std::string_view, File> data_files_;
};

}  // namespace tokenmill::onnx
