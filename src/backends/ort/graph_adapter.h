#pragma once

#include <map>
#include <span>
#include <string>

#include "backends/ort/session.h"
#include "base/tensor.h"
#include "model/adapter.h"
#include "model/runner.h"

namespace tokenmill::ort {

// Values for some of a graph's inputs, which runs read where they lie.
class GraphAdapter final : public LoadedAdapter {
 public:
  // Fails unless each tensor fits one of `inputs`.
  GraphAdapter(const Adapter& adapter, const Ports& inputs);

  // These take adapters of this class. The later wins where two give the same input.
  static bool any_gives(std::span<const AdapterPtr> adapters, const std::string& name);
  static void bind(std::span<const AdapterPtr> adapters, Bindings& inputs);

 private:
  NamedTensors tensors_;
  std::map<std::string, Value> values_;  // over their memory
};

}  // namespace tokenmill::ort
