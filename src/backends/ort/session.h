#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/ort/api.h"
#include "backends/ort/plugins.h"
#include "base/tensor.h"
#include "model/config.h"
#include "model/signature.h"

namespace tokenmill::ort {

using Value = Owned<OrtValue>;
using Ports = decltype(Signature::inputs);

// A tensor of ONNX Runtime's over our memory.
Value borrow(ElementType type, std::span<const int64_t> shape, std::span<std::byte> bytes);

// A tensor of ours over the value's memory.
Tensor view_of(OrtValue* value);

// The inputs or the outputs of a run, as the parallel arrays that ONNX Runtime takes.
struct Bindings {
  std::vector<const char*> names;
  std::vector<OrtValue*> values;  // null for an output that the run is to allocate

  void add(const std::string& name, OrtValue* value) {
    names.push_back(name.c_str());
    values.push_back(value);
  }
  void clear() {
    names.clear();
    values.clear();
  }
};

// One of a config's graphs, loaded with its session options and providers.
class Session {
 public:
  // `section` is its key in the config, such as "decoder".
  Session(const Config& config, const GraphConfig& graph, std::string_view section);

  // Without the inputs that have a default value.
  const Signature& signature() const { return signature_; }
  // Those inputs, which a run may still give.
  const Ports& optional_inputs() const { return optional_inputs_; }

  // The caller owns the outputs that this allocates. Any threads may call it at once.
  void run(const Bindings& inputs, Bindings& outputs) const;

 private:
  HeldPlugins plugins_;
  Owned<OrtSession> session_;
  Owned<OrtRunOptions> run_options_;
  Signature signature_;
  Ports optional_inputs_;
};

}  // namespace tokenmill::ort
