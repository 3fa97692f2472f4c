#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/format.h"
#include "formats/onnx/graph.h"
#include "formats/onnx/ops.h"
#include "model/config.h"

namespace tokenmill::onnx {

// A value of the graph, and where it was found.
struct Value {
  std::string_view name;
  const Node* reader = nullptr;  // none for an output of the graph
  size_t input = 0;
};

using ElementTypes = std::vector<ElementType>;

class Matcher;

// A node that has been taken. Reading an input or an attribute accounts for it.
class Match {
 public:
  Match(Matcher& matcher, const Node& node)
      : matcher_(&matcher),
        node_(&node),
        inputs_read_(node.inputs.size()),
        attributes_read_(node.attributes.size()) {}

  const Node& node() const { return *node_; }
  bool has_input(size_t index) const;
  Value input(size_t index);  // as it was before any casts among the graph's float types
  Value input_as_written(size_t index);
  std::string_view output(size_t index) const;  // empty if it is left out

  // For the types that an Attribute holds. Null if the node lacks it.
  template <class T>
  const T* find_attribute(std::string_view name) {
    const Attribute* found = take_attribute(name);
    const T* value = found ? std::get_if<T>(&found->value) : nullptr;
    if (found && !value) refuse("has an attribute {} of an unexpected type", name);
    return value;
  }

  // `otherwise` is the operator's default. Without one, the attribute is required.
  template <class T>
  T attribute(std::string_view name, std::optional<T> otherwise = std::nullopt) {
    if (const T* value = find_attribute<T>(name)) return *value;
    if (!otherwise) refuse("lacks the attribute {}", name);
    return *otherwise;
  }

  // Refuses an integer attribute with any value but those `allowed`.
  int64_t expect(std::string_view name, std::optional<int64_t> otherwise,
                 std::initializer_list<int64_t> allowed);
  // A required attribute that counts something.
  size_t size(std::string_view name);

  // Throws Unsupported. The reason continues a sentence whose subject is the node.
  template <class... Args>
  [[noreturn]] void refuse(std::format_string<const Args&...> reason, const Args&... args) const {
    refuse_because(formatted(reason, args...));
  }

  void expect_all_read() const;

 private:
  const Attribute* take_attribute(std::string_view name);
  [[noreturn]] void refuse_because(std::string_view reason) const;

  Matcher* matcher_;
  const Node* node_;
  std::vector<bool> inputs_read_;
  std::vector<bool> attributes_read_;
};

// Walks a graph from each value back to the node that makes it, and keeps account of what has been
// understood. Whatever does not fit throws Unsupported, so nothing can be overlooked by omission.
class Matcher {
 public:
  // Both arguments must outlive the matcher.
  Matcher(const Graph& graph, const DecoderConfig& config);
  // For a graph with no cache, whose precision is that of this input.
  Matcher(const Graph& graph, const DecoderConfig& config, std::string_view typed_input);

  const DecoderConfig& config() const { return config_; }

  // The type of the graph's KV cache, in which most of it computes.
  ElementType precision() const { return float_types_.front(); }
  // That and fp32, between which a 16-bit graph casts. We compute it all in fp32.
  const ElementTypes& float_types() const { return float_types_; }
  Value before_float_casts(Value value);

  bool comes_from(const Value& value, const Op& op) const;
  bool comes_from_any(const Value& value, std::initializer_list<Op> ops) const;
  bool is_constant(const Value& value) const;
  bool is_input(const Value& value) const { return input_types_.contains(value.name); }

  // The node of which `value` is the given output. A node can be taken once only, which also ends
  // any walk around a cycle.
  Match& take(const Value& value, const Op& op, size_t output = 0);

  // Initializers and Constant nodes, which any number of nodes may share.
  const Tensor& constant(const Value& value, const ElementTypes& types);
  const Tensor& tensor(const Value& value, const ElementTypes& types, size_t rank);
  const Tensor& tensor(const Value& value, const ElementTypes& types,
                       std::initializer_list<Integers> shapes);
  std::vector<float> floats(const Value& value);
  float scalar(const Value& value);
  Integers integers(const Value& value, size_t rank);
  void expect_integers(const Value& value, size_t rank, std::initializer_list<Integers> allowed);

  void take_input(const Value& value, std::string_view name, const ElementTypes& types);
  // An input that may be left out, and the matrix that it then has, which may be empty.
  const Tensor& take_optional_matrix(const Value& value);
  Value take_output(std::string_view name, const ElementTypes& types);

  // Refuses `value` unless it is the one called `name`.
  void expect_same(const Value& value, std::string_view name) const;

  // Refuses the first port, node, input or attribute that has not been accounted for.
  void finish() const;

  // Calls `work`, and refuses on any Error: sizes that we cannot take may be sound, as ONNX
  // broadcasts.
  void refusing_errors(const std::function<void()>& work) const;

  [[noreturn]] void refuse(std::string_view reason) const;
  // The reason continues a sentence whose subject is the value.
  [[noreturn]] void refuse(const Value& value, std::string_view reason) const;

 private:
  Match& take_shared(const Value& value, const Op& op);
  bool is_float_cast(const Value& value) const;
  void expect_values(const Value& value, const Tensor& tensor, const ElementTypes& types) const;
  std::string source_of(std::string_view name) const;

  const Graph& graph_;
  const DecoderConfig& config_;
  ElementTypes float_types_ = {ElementType::kFloat32};
  std::vector<std::optional<Match>> matches_;  // for each node
  std::map<std::string_view, ElementType> input_types_;
  std::map<std::string_view, ElementType> output_types_;
  std::set<std::string_view> inputs_taken_;
  std::set<std::string_view> outputs_taken_;
};

}  // namespace tokenmill::onnx
