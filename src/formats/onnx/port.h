#pragma once

#include <string_view>

#include "formats/onnx/tensor.h"
#include "formats/onnx/wire.h"

namespace tokenmill::onnx {

// An input or output of the graph.
struct Port {
  std::string_view name;
  ElementType type = ElementType::kUndefined;  // also for what is not a tensor
  Integers dims;                               // -1 where the size varies
};

// Reads a ValueInfoProto.
Port read_port(WireReader message);

}  // namespace tokenmill::onnx
