#include "formats/onnx/matcher.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "model/graph_roles.h"

namespace tokenmill::onnx {
namespace {

// No real size comes near it, and a product of two does not overflow.
constexpr int64_t kMaxSize = int64_t{1} << 24;

// A value cast down and at once up again is the most that builders write.
constexpr int kMaxCastsInARow = 2;

bool is_one_of(const auto& value, const auto& choices) {
  return std::ranges::find(choices, value) != choices.end();
}

std::vector<float> floats_of(const Tensor& tensor) {
  std::vector<float> values(tensor.count);
  widen(float_type_of(tensor.type), tensor.data.bytes.data(), values.size(), values.data());
  tensor.data.release(tensor.data.bytes);  // reading it mapped some of the weights around it
  return values;
}

}  // namespace

bool Match::has_input(size_t index) const {
  return index < node_->inputs.size() && !node_->inputs[index].empty();
}

Value Match::input(size_t index) { return matcher_->before_float_casts(input_as_written(index)); }

Value Match::input_as_written(size_t index) {
  if (!has_input(index)) refuse("lacks input {}", index);
  inputs_read_[index] = true;
  return {node_->inputs[index], node_, index};
}

std::string_view Match::output(size_t index) const {
  return index < node_->outputs.size() ? node_->outputs[index] : "";
}

int64_t Match::expect(std::string_view name, std::optional<int64_t> otherwise,
                      std::initializer_list<int64_t> allowed) {
  const auto value = attribute<int64_t>(name, otherwise);
  if (!is_one_of(value, allowed)) {
    refuse("has {} = {}, and we support {}", name, value, describe(Integers(allowed)));
  }
  return value;
}

size_t Match::size(std::string_view name) {
  const auto value = attribute<int64_t>(name);
  if (value < 1 || value > kMaxSize) refuse("has {} = {}, not 1 to {}", name, value, kMaxSize);
  return static_cast<size_t>(value);
}

void Match::expect_all_read() const {
  for (size_t index = 0; index < inputs_read_.size(); ++index) {
    if (inputs_read_[index] || !has_input(index)) continue;
    refuse("has an input {}, {}, that we do not support", index, in_quotes(node_->inputs[index]));
  }
  for (size_t index = 0; index < attributes_read_.size(); ++index) {
    if (attributes_read_[index]) continue;
    refuse("has an attribute {} that we do not support", in_quotes(node_->attributes[index].name));
  }
}

const Attribute* Match::take_attribute(std::string_view name) {
  const auto found = std::ranges::find(node_->attributes, name, &Attribute::name);
  if (found == node_->attributes.end()) return nullptr;
  attributes_read_[found - node_->attributes.begin()] = true;
  return &*found;
}

void Match::refuse_because(std::string_view reason) const {
  matcher_->refuse(formatted("{} {}", describe(*node_), reason));
}

Matcher::Matcher(const Graph& graph, const DecoderConfig& config)
    : Matcher(graph, config, name_for_layer(config.inputs.at("past_key_names"), 0)) {}

Matcher::Matcher(const Graph& graph, const DecoderConfig& config, std::string_view typed_input)
    : graph_(graph), config_(config), matches_(graph.nodes.size()) {
  for (const Port& input : graph.inputs) input_types_[input.name] = input.type;
  for (const Port& output : graph.outputs) output_types_[output.name] = output.type;
  const auto typed = input_types_.find(typed_input);
  if (typed == input_types_.end()) return;
  if (typed->second == ElementType::kFloat16 || typed->second == ElementType::kBFloat16) {
    float_types_.insert(float_types_.begin(), typed->second);
  }
}

bool Matcher::is_float_cast(const Value& value) const {
  if (!comes_from(value, kCast)) return false;
  const Node& node = graph_.nodes[graph_.producers.at(value.name).node];
  const auto to = std::ranges::find(node.attributes, "to", &Attribute::name);
  const auto* type = to == node.attributes.end() ? nullptr : std::get_if<int64_t>(&to->value);
  return type != nullptr && is_one_of(ElementType{*type}, float_types_);
}

Value Matcher::before_float_casts(Value value) {
  for (int casts = 0; casts < kMaxCastsInARow && is_float_cast(value); ++casts) {
    Match& cast = take_shared(value, kCast);
    cast.attribute<int64_t>("to");
    cast.expect("saturate", 1, {0, 1});  // it concerns 8-bit floats alone
    value.name = cast.input_as_written(0).name;
  }
  return value;
}

bool Matcher::comes_from(const Value& value, const Op& op) const {
  const auto producer = graph_.producers.find(value.name);
  if (producer == graph_.producers.end()) return false;
  const Node& node = graph_.nodes[producer->second.node];
  return node.op_type == op.type && node.domain == op.domain.name;
}

bool Matcher::comes_from_any(const Value& value, std::initializer_list<Op> ops) const {
  return std::ranges::any_of(ops, [&](const Op& op) { return comes_from(value, op); });
}

bool Matcher::is_constant(const Value& value) const {
  return graph_.initializers.contains(value.name) || comes_from(value, kConstant);
}

Match& Matcher::take(const Value& value, const Op& op, size_t output) {
  if (!comes_from(value, op) || graph_.producers.at(value.name).output != output) {
    refuse(value, formatted("is {}, where we expect output {} of {}{}{}", source_of(value.name),
                            output, op.domain.name, op.domain.name.empty() ? "" : ".", op.type));
  }
  const size_t index = graph_.producers.at(value.name).node;
  if (matches_[index]) {
    refuse(value, formatted("is {}, which already has another role", source_of(value.name)));
  }
  Match& match = matches_[index].emplace(*this, graph_.nodes[index]);
  const int64_t opset = graph_.opsets.at(op.domain.name);
  if (opset < op.domain.first_opset || opset > op.domain.last_opset) {
    match.refuse("is of opset {}, not {} to {}", opset, op.domain.first_opset,
                 op.domain.last_opset);
  }
  return match;
}

Match& Matcher::take_shared(const Value& value, const Op& op) {
  const auto [node, output] = graph_.producers.at(value.name);
  return matches_[node] && output == 0 ? *matches_[node] : take(value, op);
}

void Matcher::expect_values(const Value& value, const Tensor& tensor,
                            const ElementTypes& types) const {
  if (!is_one_of(tensor.type, types)) {
    refuse(value, formatted("is {}, not {}", name_of(tensor.type), name_of(types.front())));
  }
  const bool listed =
      tensor.type == ElementType::kInt64 && tensor.listed_integers.size() == tensor.count;
  if (!tensor.data && !listed && tensor.count != 0) {
    refuse(value, "does not hold its values as raw data");
  }
}

const Tensor& Matcher::constant(const Value& value, const ElementTypes& types) {
  if (!is_constant(value)) refuse(value, formatted("is {}, not a constant", source_of(value.name)));
  if (is_input(value)) {
    refuse(formatted("the initializer {} is also an input, so it may change between runs",
                     in_quotes(value.name)));
  }
  const Tensor* tensor = nullptr;
  if (comes_from(value, kConstant)) {
    Match& node = take_shared(value, kConstant);
    tensor = node.find_attribute<Tensor>("value");
    if (tensor == nullptr) node.refuse("lacks the attribute value");
  } else {
    tensor = &graph_.initializers.at(value.name);
  }
  expect_values(value, *tensor, types);
  return *tensor;
}

const Tensor& Matcher::tensor(const Value& value, const ElementTypes& types, size_t rank) {
  const Tensor& found = constant(value, types);
  if (found.dims.size() != rank || found.count == 0) {
    refuse(value, formatted("has the shape {}, where we expect {} dimensions, none of them 0",
                            describe(found.dims), rank));
  }
  return found;
}

const Tensor& Matcher::tensor(const Value& value, const ElementTypes& types,
                              std::initializer_list<Integers> shapes) {
  const Tensor& found = constant(value, types);
  if (!is_one_of(found.dims, shapes)) {
    refuse(value,
           formatted("has the shape {}, not {}", describe(found.dims), describe(*shapes.begin())));
  }
  return found;
}

std::vector<float> Matcher::floats(const Value& value) {
  return floats_of(tensor(value, float_types_, 1));
}

float Matcher::scalar(const Value& value) {
  return floats_of(tensor(value, float_types_, {{}, {1}})).front();
}

Integers Matcher::integers(const Value& value, size_t rank) {
  const Tensor& found = tensor(value, {ElementType::kInt64}, rank);
  if (!found.data) return found.listed_integers;
  Integers values(found.count);
  std::memcpy(values.data(), found.data.bytes.data(), found.data.bytes.size());
  return values;
}

void Matcher::expect_integers(const Value& value, size_t rank,
                              std::initializer_list<Integers> allowed) {
  const Integers found = integers(value, rank);
  if (is_one_of(found, allowed)) return;
  refuse(value, formatted("holds {}, not {}", describe(found), describe(*allowed.begin())));
}

void Matcher::take_input(const Value& value, std::string_view name, const ElementTypes& types) {
  const auto input = input_types_.find(value.name);
  if (value.name != name || input == input_types_.end() || is_constant(value)) {
    refuse(value, formatted("is {}, where we expect the input {}", source_of(value.name),
                            in_quotes(name)));
  }
  if (!is_one_of(input->second, types)) {
    refuse(formatted("the input {} is {}, not {}", in_quotes(name), name_of(input->second),
                     name_of(types.front())));
  }
  inputs_taken_.insert(input->first);
}

const Tensor& Matcher::take_optional_matrix(const Value& value) {
  const auto found = graph_.initializers.find(value.name);
  if (found == graph_.initializers.end() || found->second.dims.size() != 2) {
    refuse(value, formatted("is {}, with no matrix as its default", source_of(value.name)));
  }
  expect_values(value, found->second, {precision()});
  if (input_types_.at(value.name) != precision() || !inputs_taken_.insert(found->first).second) {
    refuse(value, formatted("is {}, which has another type or role", source_of(value.name)));
  }
  return found->second;
}

Value Matcher::take_output(std::string_view name, const ElementTypes& types) {
  const auto output = output_types_.find(name);
  if (output == output_types_.end()) refuse(formatted("there is no output {}", in_quotes(name)));
  if (!is_one_of(output->second, types)) {
    refuse(formatted("the output {} is {}, not {}", in_quotes(name), name_of(output->second),
                     name_of(types.front())));
  }
  outputs_taken_.insert(output->first);
  return {output->first};
}

void Matcher::expect_same(const Value& value, std::string_view name) const {
  if (value.name == name) return;
  refuse(value, formatted("is {}, where we expect {}", source_of(value.name), source_of(name)));
}

void Matcher::finish() const {
  for (size_t index = 0; index < matches_.size(); ++index) {
    if (!matches_[index]) {
      refuse(formatted("{} is no part of a decoder that we know", describe(graph_.nodes[index])));
    }
    matches_[index]->expect_all_read();
  }
  const auto expect_taken = [&](const char* kind, const auto& ports, const auto& taken) {
    for (const Port& port : ports) {
      if (taken.contains(port.name)) continue;
      refuse(formatted("the {} {} is not supported", kind, in_quotes(port.name)));
    }
  };
  expect_taken("input", graph_.inputs, inputs_taken_);
  expect_taken("output", graph_.outputs, outputs_taken_);
}

void Matcher::refusing_errors(const std::function<void()>& work) const {
  try {
    work();
  } catch (const Unsupported&) {
    throw;
  } catch (const Error& error) {
    refuse(error.what());
  }
}

void Matcher::refuse(std::string_view reason) const {
  throw Unsupported(formatted("{}: {}", graph_.file.name(), reason));
}

void Matcher::refuse(const Value& value, std::string_view reason) const {
  if (value.reader == nullptr) refuse(formatted("the output {} {}", in_quotes(value.name), reason));
  refuse(formatted("input {} of {} {}", value.input, describe(*value.reader), reason));
}

std::string Matcher::source_of(std::string_view name) const {
  if (name.empty()) return "an output that was left out";
  const auto producer = graph_.producers.find(name);
  if (producer == graph_.producers.end()) {
    return formatted("the {} {}", is_input({name}) ? "input" : "tensor", in_quotes(name));
  }
  const auto [node, output] = producer->second;
  return formatted("output {} of {}", output, describe(graph_.nodes[node]));
}

}  // namespace tokenmill::onnx
