#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/mapped_file.h"
#include "formats/onnx/wire.h"

namespace tokenmill::onnx {

// ONNX's codes. A file may hold others.
enum class ElementType : int64_t {
  kUndefined = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt32 = 6,
  kInt64 = 7,
  kFloat16 = 10,
  kBFloat16 = 16,
  kUint4 = 21,
  kInt4 = 22,
};

std::string name_of(ElementType type);

using Integers = std::vector<int64_t>;

// Such as "[2, 3]".
std::string describe(const Integers& values);

// A part of a file that keeps it mapped. It has no alignment.
struct MappedBytes {
  std::shared_ptr<const MappedFile> file;
  std::span<const std::byte> bytes;
};

struct Tensor {
  std::string_view name;
  ElementType type = ElementType::kUndefined;
  Integers dims;     // none negative
  size_t count = 0;  // their product
  // The values, row-major. For the types named above, their size has been checked. There is no
  // file if they are written out one by one, as is usual only for a few integers.
  MappedBytes data;
  Integers listed_integers;
};

// Reads TensorProto messages, and maps the files beside the model that they refer to.
class TensorReader {
 public:
  explicit TensorReader(std::shared_ptr<const MappedFile> model) : model_(std::move(model)) {}

  Tensor read(WireReader message);

 private:
  using Entries = std::map<std::string_view, std::string_view>;

  MappedBytes map_external(const Tensor& tensor, const Entries& entries);
  [[noreturn]] void fail_as_damaged(const Tensor& tensor, std::string_view reason) const;

  std::shared_ptr<const MappedFile> model_;
  std::map<std::filesystem::path, std::shared_ptr<const MappedFile>> data_files_;
};

}  // namespace tokenmill::onnx
