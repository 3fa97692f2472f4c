#include "engine/plan.h"

#include <utility>

#include "backends/ort/ort_runner.h"
#include "base/error.h"
#include "formats/checkpoint.h"
#include "formats/onnx/recogniser.h"

namespace tokenmill {
namespace {

void check_options(const Config& config) {
  const SessionOptions& session = config.decoder.session_options;
  for (const Provider& provider : session.providers) {
    if (provider.enabled && provider.name == "cpu" && !provider.options.empty()) {
      fail("the provider \"cpu\" takes no options, and was given \"{}\"",
           provider.options.begin()->first);
    }
  }
  if (config.format == ModelFormat::kGenAi && session.entries.contains("tokenmill.weights")) {
    fail(
        "tokenmill.weights is for checkpoints, and {} is a GenAI folder, whose weights are used "
        "as stored",
        config.folder.string());
  }
}

CpuPlan plan_for_cpu(const Config& config, const Settings& settings) {
  const SessionOptions& session = config.decoder.session_options;
  if (settings.backend == Backend::kOrt) throw Unsupported("tokenmill.backend is \"ort\"");
  if (const Provider* provider = session.accelerator()) {
    throw Unsupported(
        formatted("Tokenmill has no backend for the provider \"{}\"", provider->name));
  }
  Transformer transformer = config.format == ModelFormat::kCheckpoint
                                ? read_checkpoint(config, settings.weights)
                                : recognise_decoder(config);
  const cpu::Options options =
      cpu::choose_options(transformer, settings, session.intra_op_num_threads);
  return {std::move(transformer), options};
}

OrtPlan plan_for_ort(const Config& config, const std::string& reason) {
  if (config.format == ModelFormat::kCheckpoint) {
    throw Unsupported(
        formatted("{}; and a checkpoint has no graph for ONNX Runtime to run", reason));
  }
  try {
    return {reason, ort::require_runtime(config.decoder.session_options)};
  } catch (const Unsupported& lack) {
    throw Unsupported(
        formatted("{}. The model needs ONNX Runtime because {}", lack.what(), reason));
  }
}

}  // namespace

Plan make_plan(const Config& config, const Settings& settings) {
  check_options(config);
  try {
    return plan_for_cpu(config, settings);
  } catch (const Unsupported& reason) {
    if (settings.backend == Backend::kCpu) throw;
    return plan_for_ort(config, reason.what());
  }
}

}  // namespace tokenmill
