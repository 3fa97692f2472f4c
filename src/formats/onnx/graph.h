#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "formats/onnx/file.h"
#include "formats/onnx/port.h"
#include "formats/onnx/tensor.h"

namespace tokenmill::onnx {

// A subgraph that does nothing but give constants, as the branches of LongRoPE's If do.
struct ConstantGraph {
  std::vector<Tensor> outputs;
};

struct Attribute {
  std::string_view name;
  // Empty for the kinds that nothing reads, such as other subgraphs.
  std::variant<std::monostate, int64_t, float, std::string_view, Integers, Tensor, ConstantGraph>
      value;
};

struct Node {
  std::string_view name;
  std::string_view domain;  // empty for ONNX's own
  std::string_view op_type;
  std::vector<std::string_view> inputs;  // an empty name is one left out
  std::vector<std::string_view> outputs;
  std::vector<Attribute> attributes;
};

// Such as `node "/model/Add" (Add)`.
std::string describe(const Node& node);

struct Producer {
  size_t node;
  size_t output;
};

// The main graph of an ONNX file. Every value that it uses has one source, but the nodes are in no
// particular order, and may form a cycle.
struct Graph {
  File file;                                   // the names point into it
  std::map<std::string_view, int64_t> opsets;  // a version for each domain that the nodes use
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string_view, Tensor> initializers;
  std::map<std::string_view, Producer> producers;
};

// Opens the external data too, and checks that every tensor lies inside its file.
Graph read_graph(File file, const ModelData& model_data);

}  // namespace tokenmill::onnx
