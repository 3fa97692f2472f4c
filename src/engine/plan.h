#pragma once

#include <string>
#include <variant>

#include "backends/cpu/options.h"
#include "model/config.h"
#include "model/settings.h"
#include "model/transformer.h"

namespace tokenmill {

struct CpuPlan {
  Transformer transformer;
  cpu::Options options;
};

struct OrtPlan {
  std::string reason;   // why our own backend does not take the model
  std::string version;  // of ONNX Runtime
};

// A model that has been read and matched to a backend, with no weight loaded yet.
using Plan = std::variant<CpuPlan, OrtPlan>;

// Throws Unsupported if no backend takes the model.
Plan make_plan(const Config& config, const Settings& settings);

}  // namespace tokenmill
