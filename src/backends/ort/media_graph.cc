#include "backends/ort/media_graph.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "backends/ort/misfit.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "base/log.h"
#include "model/graph_options.h"
#include "model/graph_roles.h"

namespace tokenmill::ort {
namespace {

GraphConfig with_decoders_options(GraphConfig graph, const Config& config) {
  SessionOptions& session = graph.session_options;
  const bool has_providers = std::ranges::any_of(session.providers, &Provider::enabled);
  inherit(session, config.decoder.session_options);
  // The decoder's threads need the cores next.
  session.entries.emplace("session.force_spinning_stop", "1");
  try {
    check_providers(session);
  } catch (const Unsupported& lack) {
    if (has_providers || session.accelerator() == nullptr) throw;
    // Our CUDA backend needs no such build of ONNX Runtime for the decoder.
    log::warning(formatted("{} runs on the CPU: {}", graph.filename, lack.what()));
    session.clear_providers();
  }
  return graph;
}

size_t count_of(const Tensor& tensor) { return tensor.bytes().size() / size_of(tensor.type()); }

// Any other difference is left for ONNX Runtime to name.
Tensor converted(Tensor tensor, ElementType type) {
  if (tensor.type() == type) return tensor;
  if (tensor.type() == ElementType::kInt32 && type == ElementType::kInt64) {
    Tensor wide(type, tensor.shape());
    std::ranges::copy(tensor.int32s(), wide.int64s().begin());
    return wide;
  }
  if (!is_float(tensor.type()) || !is_float(type)) return tensor;
  std::vector<float> values(count_of(tensor));
  widen(float_type_of(tensor.type()), tensor.bytes().data(), values.size(), values.data());
  Tensor result(type, tensor.shape());
  narrow(float_type_of(type), values.data(), values.size(), result.bytes().data());
  return result;
}

}  // namespace

MediaGraph::MediaGraph(const Config& config, GraphConfig graph, std::string_view section,
                       const std::string& output_role)
    : graph_(with_decoders_options(std::move(graph), config)),
      session_(config, graph_, section),
      output_(graph_.outputs.at(output_role)) {
  const auto port = session_.signature().outputs.find(output_);
  if (port == session_.signature().outputs.end() || !is_float(port->second.type)) {
    fail_as_misfit(config, graph_, formatted("it has no output \"{}\" of floats", output_));
  }
}

const Signature::Port* MediaGraph::find_input(const std::string& role) const {
  const auto name = graph_.inputs.find(role);
  const Ports& ports = session_.signature().inputs;
  const auto port = ports.find(name == graph_.inputs.end() ? role : name->second);
  return port == ports.end() ? nullptr : &port->second;
}

FloatRows MediaGraph::run(const Feed& feed) const {
  std::vector<Tensor> tensors;
  std::vector<Value> values;
  Bindings inputs;
  for (const auto& [name, port] : session_.signature().inputs) {
    const std::string_view role = find_role(graph_.inputs, name).value_or(Role{name}).name;
    const Tensor& tensor = tensors.emplace_back(converted(feed(role, port), port.type));
    inputs.add(name,
               values.emplace_back(borrow(tensor.type(), tensor.shape(), tensor.bytes())).get());
  }
  Bindings outputs;
  outputs.add(output_, nullptr);
  try {
    session_.run(inputs, outputs);
  } catch (const Error& error) {
    fail("{} could not be run. {}", filename(), error.what());
  }
  const Value owned(outputs.values[0], api().ReleaseValue);
  const Tensor output = view_of(owned.get());
  if (output.shape().size() < 2 || output.bytes().empty()) {
    fail("{} gave {} of the shape {}, and not a row for each token", filename(), output_,
         describe_shape(output.shape()));
  }
  const size_t size = count_of(output);
  const auto width = static_cast<size_t>(output.shape().back());
  // Apart from its count, so that a weak pointer does not keep the memory.
  FloatRows rows{std::make_unique_for_overwrite<float[]>(size), size / width, width};
  widen(float_type_of(output.type()), output.bytes().data(), size, rows.values.get());
  return rows;
}

}  // namespace tokenmill::ort
