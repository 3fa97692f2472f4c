#pragma once

#include <memory>
#include <string>

#include "model/config.h"
#include "model/runner.h"
#include "model/signature.h"

namespace tokenmill::ort {

struct LoadedGraph {
  std::unique_ptr<Runner> runner;
  Signature signature;
};

// Loads ONNX Runtime and returns its version. Throws Unsupported if it is missing, or lacks one of
// the providers.
std::string require_runtime(const SessionOptions& session);

// Opens a GenAI folder's decoder once that has passed. Logits vary in their last bits with the
// batch and the size of the steps.
LoadedGraph load_graph(const Config& config, const RotarySwitch& rotary);

}  // namespace tokenmill::ort
