#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

// Where an ONNX model keeps its tensors, whatever its graph does. It is here because the command's
// downloads need it as well as the library.
namespace tokenmill {

struct ExternalTensor {
  std::string_view name;
  std::string_view location;  // a file's name, relative to the model's folder; unchecked
  uint64_t offset = 0;
  uint64_t length = 0;  // 0 if the model does not say
};

// Its text points into the model's bytes.
struct OnnxStorage {
  std::vector<ExternalTensor> external;   // of subgraphs and functions too
  std::set<std::string_view> multiplied;  // the values that are the weights of a matrix product
};

// Nothing if the bytes are not a whole ONNX model.
std::optional<OnnxStorage> read_onnx_storage(std::span<const std::byte> model);

}  // namespace tokenmill
