#include "formats/onnx/graph.h"

#include <optional>
#include <set>
#include <utility>

#include "base/error.h"
#include "formats/onnx/wire.h"

// The field numbers in this file are those of onnx.proto.
namespace tokenmill::onnx {
namespace {

enum { kNode = 1, kInitializer = 5, kGraphInput = 11, kGraphOutput = 12, kSparseInitializer = 15 };

std::string_view canonical_domain(std::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}

[[noreturn]] void fail_as_damaged(const Graph& graph, std::string_view reason) {
  fail("{} is cut off or damaged: {}", graph.file.name(), reason);
}

[[noreturn]] void refuse(const Graph& graph, std::string_view feature) {
  throw Unsupported(formatted("{}: {} are not supported", graph.file.name(), feature));
}

// Subgraphs inside subgraphs are skipped, which bounds the recursion.
enum class Nesting { kMainGraph, kSubgraph };

Node read_node(WireReader message, TensorReader& tensors, Nesting nesting);

const Tensor* value_of_constant(const Node& node) {
  const bool plain = node.domain.empty() && node.op_type == "Constant" && node.inputs.empty() &&
                     node.outputs.size() == 1 && node.attributes.size() == 1 &&
                     node.attributes[0].name == "value";
  return plain ? std::get_if<Tensor>(&node.attributes[0].value) : nullptr;
}

std::optional<ConstantGraph> read_constant_graph(WireReader message, TensorReader& tensors) {
  std::multimap<std::string_view, Tensor> constants;
  std::vector<std::string_view> outputs;
  while (message.next()) {
    const uint64_t field = message.field();
    if (field == kGraphInput || field == kSparseInitializer) return std::nullopt;
    if (field == kGraphOutput) outputs.push_back(read_port(message.message()).name);
    if (field == kInitializer) {
      const Tensor tensor = tensors.read(message.message());
      constants.emplace(tensor.name, tensor);
    }
    if (field == kNode) {
      const Node node = read_node(message.message(), tensors, Nesting::kSubgraph);
      const Tensor* value = value_of_constant(node);
      if (value == nullptr) return std::nullopt;
      constants.emplace(node.outputs[0], *value);
    }
  }
  ConstantGraph graph;
  for (const std::string_view name : outputs) {
    if (constants.count(name) != 1) return std::nullopt;
    graph.outputs.push_back(std::move(constants.extract(name).mapped()));
  }
  return constants.empty() ? std::optional(std::move(graph)) : std::nullopt;
}

Attribute read_attribute(WireReader message, TensorReader& tensors, Nesting nesting) {
  enum { kName = 1, kReal, kInteger, kText, kTensor, kGraph, kIntegers = 8, kKind = 20 };
  enum { kIsReal = 1, kIsInteger, kIsText, kIsTensor, kIsGraph, kIsIntegers = 7 };
  std::string_view name;
  int64_t kind = 0;
  float real = 0;
  int64_t integer = 0;
  std::string_view text;
  Tensor tensor;
  std::optional<ConstantGraph> graph;
  Integers integers;
  while (message.next()) {
    const uint64_t field = message.field();
    if (field == kName) name = message.text();
    if (field == kKind) kind = message.integer();
    if (field == kReal) real = message.real();
    if (field == kInteger) integer = message.integer();
    if (field == kText) text = message.text();
    if (field == kTensor) tensor = tensors.read(message.message());
    if (field == kIntegers) message.append_integers(integers);
    if (field == kGraph && nesting == Nesting::kMainGraph) {
      graph = read_constant_graph(message.message(), tensors);
    }
  }
  if (kind == kIsReal) return {name, real};
  if (kind == kIsInteger) return {name, integer};
  if (kind == kIsText) return {name, text};
  if (kind == kIsTensor) return {name, std::move(tensor)};
  if (kind == kIsGraph && graph) return {name, std::move(*graph)};
  if (kind == kIsIntegers) return {name, std::move(integers)};
  return {name, {}};
}

Node read_node(WireReader message, TensorReader& tensors, Nesting nesting) {
  enum { kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7 };
  Node node;
  while (message.next()) {
    const uint64_t field = message.field();
    if (field == kInput) node.inputs.push_back(message.text());
    if (field == kOutput) node.outputs.push_back(message.text());
    if (field == kName) node.name = message.text();
    if (field == kOpType) node.op_type = message.text();
    if (field == kDomain) node.domain = canonical_domain(message.text());
    if (field == kAttribute) {
      node.attributes.push_back(read_attribute(message.message(), tensors, nesting));
    }
  }
  return node;
}

void read_opset(WireReader message, Graph& graph) {
  enum { kDomain = 1, kVersion = 2 };
  std::string_view domain;
  int64_t version = 0;
  while (message.next()) {
    if (message.field() == kDomain) domain = canonical_domain(message.text());
    if (message.field() == kVersion) version = message.integer();
  }
  graph.opsets[domain] = version;
}

void read_main_graph(WireReader message, Graph& graph, const ModelData& model_data) {
  TensorReader tensors(graph.file, model_data);
  while (message.next()) {
    const uint64_t field = message.field();
    if (field == kNode) {
      graph.nodes.push_back(read_node(message.message(), tensors, Nesting::kMainGraph));
    }
    if (field == kGraphInput) graph.inputs.push_back(read_port(message.message()));
    if (field == kGraphOutput) graph.outputs.push_back(read_port(message.message()));
    if (field == kSparseInitializer) refuse(graph, "sparse initializers");
    if (field == kInitializer) {
      Tensor tensor = tensors.read(message.message());
      const std::string_view name = tensor.name;
      if (!graph.initializers.emplace(name, std::move(tensor)).second) {
        fail_as_damaged(graph, formatted("two tensors are named {}", in_quotes(name)));
      }
    }
  }
}

// Fills in the producers, and checks that each value has exactly one source.
void link(Graph& graph) {
  std::set<std::string_view> known = {""};
  for (const Port& input : graph.inputs) known.insert(input.name);
  for (const auto& [name, tensor] : graph.initializers) known.insert(name);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      const std::string_view name = node.outputs[output];
      if (name.empty()) continue;
      if (!known.insert(name).second) {
        fail_as_damaged(graph, formatted("{} makes {} again", describe(node), in_quotes(name)));
      }
      graph.producers[name] = {index, output};
    }
  }
  const auto expect_source = [&](std::string_view name) {
    if (known.contains(name)) return;
    fail_as_damaged(graph, formatted("nothing makes the value {}", in_quotes(name)));
  };
  for (const Port& output : graph.outputs) expect_source(output.name);
  for (const Node& node : graph.nodes) {
    for (const std::string_view input : node.inputs) expect_source(input);
  }
}

}  // namespace

std::string describe(const Node& node) {
  const std::string op = in_quotes(node.op_type);
  const bool by_output = node.name.empty() && !node.outputs.empty();
  return formatted("{} {} ({})", by_output ? "the node that makes" : "node",
                   in_quotes(by_output ? node.outputs[0] : node.name), op.substr(1, op.size() - 2));
}

Graph read_graph(File file, const ModelData& model_data) {
  enum { kGraph = 7, kOpset = 8, kFunction = 25 };
  Graph graph;
  graph.file = std::move(file);
  for (WireReader model(graph.file); model.next();) {
    if (model.field() == kGraph) read_main_graph(model.message(), graph, model_data);
    if (model.field() == kOpset) read_opset(model.message(), graph);
    if (model.field() == kFunction) refuse(graph, "functions defined in the model");
  }
  // Protobuf has no end mark, so a file that is cut between two fields only lacks things.
  if (graph.outputs.empty()) fail_as_damaged(graph, "it has no graph with an output");
  for (const Node& node : graph.nodes) {
    if (graph.opsets.contains(node.domain)) continue;
    fail_as_damaged(graph, formatted("it has no opset for the domain {} of {}",
                                     in_quotes(node.domain), describe(node)));
  }
  link(graph);
  return graph;
}

}  // namespace tokenmill::onnx
