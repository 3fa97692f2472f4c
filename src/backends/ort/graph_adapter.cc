#include "backends/ort/graph_adapter.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace tokenmill::ort {
namespace {

// Such as "[128, any]".
std::string describe_port(const Signature::Port& port) {
  std::string sizes;
  for (const int64_t size : port.shape) {
    if (!sizes.empty()) sizes += ", ";
    sizes += size < 0 ? "any" : std::to_string(size);
  }
  return formatted("[{}]", sizes);
}

void check_tensor(const std::string& name, const Tensor& tensor, const Ports& inputs) {
  const auto found = inputs.find(name);
  if (found == inputs.end()) {
    const auto next = inputs.lower_bound(name);
    fail("the graph has no input \"{}\". An adapter can give it {} inputs, such as \"{}\"", name,
         inputs.size(), (next == inputs.end() ? inputs.begin() : next)->first);
  }
  const Signature::Port& port = found->second;
  if (tensor.type() != port.type) {
    fail("the adapter's \"{}\" is {}, and the graph takes {}", name, name_of(tensor.type()),
         name_of(port.type));
  }
  // ONNX Runtime reports a shape that the graph leaves open as that of a scalar.
  const auto fits = [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; };
  if (!port.shape.empty() && !std::ranges::equal(tensor.shape(), port.shape, fits)) {
    fail("the adapter's \"{}\" has the shape {}, and the graph takes {}", name,
         describe_shape(tensor.shape()), describe_port(port));
  }
}

// A graph leaves the rank open, so each matrix of a pair can fit while their product does not.
// Only the names, which are peft's, tell the pairs.
void check_rank(const std::string& name, const NamedTensors& tensors, const Ports& inputs) {
  constexpr std::string_view kFirst = "lora_A";
  const size_t at = name.find(kFirst);
  if (at == std::string::npos) return;
  const auto second = tensors.find(std::string(name).replace(at, kFirst.size(), "lora_B"));
  if (second == tensors.end()) return;
  const auto is_open = [&](const std::string& input, size_t axis) {
    const std::vector<int64_t>& shape = inputs.at(input).shape;
    return shape.size() == 2 && shape[axis] < 0 && shape[1 - axis] >= 0;
  };
  if (!is_open(name, 1) || !is_open(second->first, 0)) return;
  const int64_t first_rank = tensors.at(name)->shape()[1];
  const int64_t second_rank = second->second->shape()[0];
  if (first_rank != second_rank) {
    fail("the adapter's \"{}\" has rank {} and its \"{}\" has rank {}, but they must be equal",
         name, first_rank, second->first, second_rank);
  }
}

}  // namespace

GraphAdapter::GraphAdapter(const Adapter& adapter, const Ports& inputs) : tensors_(adapter.inputs) {
  if (inputs.empty()) {
    fail(
        "the model's graph has no inputs that an adapter can give. Export it with its LoRA weights "
        "as inputs");
  }
  for (const auto& [name, tensor] : tensors_) {
    check_tensor(name, *tensor, inputs);
    values_.emplace(name, borrow(tensor->type(), tensor->shape(), tensor->bytes()));
  }
  for (const auto& [name, tensor] : tensors_) check_rank(name, tensors_, inputs);
}

bool GraphAdapter::any_gives(std::span<const AdapterPtr> adapters, const std::string& name) {
  return std::ranges::any_of(adapters, [&](const AdapterPtr& adapter) {
    return static_cast<const GraphAdapter&>(*adapter).values_.contains(name);
  });
}

void GraphAdapter::bind(std::span<const AdapterPtr> adapters, Bindings& inputs) {
  for (size_t index = 0; index < adapters.size(); ++index) {
    for (const auto& [name, value] : static_cast<const GraphAdapter&>(*adapters[index]).values_) {
      if (!any_gives(adapters.subspan(index + 1), name)) inputs.add(name, value.get());
    }
  }
}

}  // namespace tokenmill::ort
