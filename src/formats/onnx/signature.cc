#include "formats/onnx/signature.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "formats/onnx/file.h"
#include "formats/onnx/graph.h"
#include "formats/onnx/port.h"
#include "model/graph_roles.h"

// The field numbers in this file are those of onnx.proto.
namespace tokenmill {
namespace {

using Ports = decltype(Signature::inputs);

// Far above any real model's, so that a damaged config cannot fill memory with names.
constexpr int32_t kMaxLayers = 4096;

void add_port(Ports& ports, onnx::Port port) {
  const auto code = static_cast<int64_t>(port.type);
  const bool known = code >= 0 && code <= static_cast<int64_t>(ElementType::kBfloat16);
  ports[std::string(port.name)] = {known ? static_cast<ElementType>(code) : ElementType::kUndefined,
                                   std::move(port.dims)};
}

std::string_view read_tensor_name(onnx::WireReader message) {
  enum { kName = 8 };
  while (message.next()) {
    if (message.field() == kName) return message.text();
  }
  return {};
}

void read_ports(onnx::WireReader graph, Signature& signature) {
  enum { kInitializer = 5, kInput = 11, kOutput = 12 };
  std::vector<std::string_view> initialized;
  while (graph.next()) {
    const uint64_t field = graph.field();
    if (field == kInitializer) initialized.push_back(read_tensor_name(graph.message()));
    if (field == kInput) add_port(signature.inputs, onnx::read_port(graph.message()));
    if (field == kOutput) add_port(signature.outputs, onnx::read_port(graph.message()));
  }
  for (const std::string_view name : initialized) signature.inputs.erase(std::string(name));
}

Signature signature_of_graph(const onnx::File& file) {
  enum { kGraph = 7 };
  Signature signature;
  for (onnx::WireReader model(file); model.next();) {
    if (model.field() == kGraph) read_ports(model.message(), signature);
  }
  if (signature.outputs.empty()) {
    fail("{} is cut off or damaged: it has no graph with an output", file.name());
  }
  return signature;
}

Signature signature_of_checkpoint(const Config& config) {
  const DecoderConfig& decoder = config.decoder;
  if (decoder.num_hidden_layers > kMaxLayers) {
    fail("the model in {} has {} layers, and the limit is {}", config.folder.string(),
         decoder.num_hidden_layers, kMaxLayers);
  }
  const auto input = [&](const char* role) { return decoder.inputs.at(role); };
  const auto output = [&](const char* role) { return decoder.outputs.at(role); };
  const Signature::Port tokens{ElementType::kInt64, {-1, -1}};
  const Signature::Port cache{ElementType::kFloat32,
                              {-1, decoder.num_key_value_heads, -1, decoder.head_size}};
  Signature signature;
  signature.inputs[input("input_ids")] = tokens;
  signature.inputs[input("attention_mask")] = tokens;
  signature.outputs[output("logits")] = {ElementType::kFloat32, {-1, -1, config.vocab_size}};
  for (int32_t layer = 0; layer < decoder.num_hidden_layers; ++layer) {
    signature.inputs[name_for_layer(input("past_key_names"), layer)] = cache;
    signature.inputs[name_for_layer(input("past_value_names"), layer)] = cache;
    signature.outputs[name_for_layer(output("present_key_names"), layer)] = cache;
    signature.outputs[name_for_layer(output("present_value_names"), layer)] = cache;
  }
  return signature;
}

const onnx::Node* producer_of(const onnx::Graph& graph, std::string_view value) {
  const auto found = graph.producers.find(value);
  return found == graph.producers.end() ? nullptr : &graph.nodes[found->second.node];
}

// The first input of the node that makes `value`, if that is an `op_type`. Otherwise empty.
std::string_view operand_of(const onnx::Graph& graph, std::string_view op_type,
                            std::string_view value) {
  const onnx::Node* node = producer_of(graph, value);
  return node && node->op_type == op_type && !node->inputs.empty() ? node->inputs[0] : "";
}

// The value, if it is one constant integer. Otherwise 0.
int64_t integer_in(const onnx::Graph& graph, std::string_view value) {
  const onnx::Tensor* tensor = nullptr;
  if (graph.initializers.contains(value)) tensor = &graph.initializers.at(value);
  const onnx::Node* node = producer_of(graph, value);
  if (node && node->op_type == "Constant" && node->attributes.size() == 1) {
    tensor = std::get_if<onnx::Tensor>(&node->attributes[0].value);
  }
  if (tensor == nullptr || tensor->count != 1) return 0;
  if (tensor->type != onnx::ElementType::kInt64 && tensor->type != onnx::ElementType::kInt32) {
    return 0;
  }
  if (!tensor->data) return tensor->listed_integers.empty() ? 0 : tensor->listed_integers[0];
  int64_t integer = 0;  // little-endian, so an int32 fills its low half
  std::memcpy(&integer, tensor->data.bytes.data(), tensor->data.bytes.size());
  return integer;
}

// The builder compares the mask's width, or the last position for providers that have no If.
std::optional<RotarySwitch> find_rotary_switch(const onnx::Graph& graph,
                                               const DecoderConfig& decoder) {
  for (const onnx::Node& node : graph.nodes) {
    const bool by_mask = node.op_type == "Greater";
    if ((!by_mask && node.op_type != "GreaterOrEqual") || node.inputs.size() != 2) continue;
    std::string_view source = operand_of(graph, by_mask ? "Gather" : "ReduceMax", node.inputs[0]);
    const std::string_view earlier = operand_of(graph, by_mask ? "Shape" : "Cast", source);
    if (by_mask || !earlier.empty()) source = earlier;
    if (source != decoder.inputs.at(by_mask ? "attention_mask" : "position_ids")) continue;
    // A comparison with 1 only tells a prompt from a later step.
    const int64_t length = integer_in(graph, node.inputs[1]);
    if (length > 1) return RotarySwitch{static_cast<size_t>(length), by_mask};
  }
  return {};
}

}  // namespace

Signature read_signature(const Config& config) {
  if (config.format == ModelFormat::kCheckpoint) return signature_of_checkpoint(config);
  return signature_of_graph(onnx::open_decoder(config));
}

RotarySwitch read_rotary_switch(const Config& config) {
  try {
    const onnx::Graph graph = onnx::read_graph(onnx::open_decoder(config), config.model_data);
    if (const auto found = find_rotary_switch(graph, config.decoder)) return *found;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): ONNX Runtime reads more than we do
  }
  // Some providers choose inside their attention. These are the published models' lengths.
  constexpr std::string_view kPhi[] = {"phi3", "phimoe", "phi3v", "phi4mm"};
  if (std::ranges::count(kPhi, config.type) > 0) return {4096};
  return {config.type == "phi3small" ? 8192 : SIZE_MAX};
}

}  // namespace tokenmill
