#include "engine/run_report.h"

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/log.h"

namespace tokenmill {

void log_run(Batch& batch, const GraphTensors& tensors) {
  using enum log::Topic;
  const Model& model = batch.model();
  if (log::is_on(kModelInputValues)) {
    for (const auto& [name, port] : model.signature().inputs) {
      const bool known = find_role(model.config().decoder.inputs, name) ||
                         batch.extra_inputs(0).tensors->contains(name);
      if (known) log::write_tensor(kModelInputValues, name, tensors.input(name), true);
    }
  }
  const bool values = log::is_on(kModelOutputValues);
  if (values || log::is_on(kModelOutputShapes)) {
    for (const auto& [name, port] : model.signature().outputs) {
      log::write_tensor(values ? kModelOutputValues : kModelOutputShapes, name,
                        tensors.output(name), values);
    }
  }
  if (log::is_on(kModelLogits)) {
    const Tensor logits(ElementType::kFloat32,
                        {std::ssize(batch.rows()), 1, model.config().vocab_size},
                        batch.logits().data());
    log::write_tensor(kModelLogits, "logits", logits, true);
  }
}

void write_profile(const std::string& prefix, const LatestRun& run,
                   std::chrono::system_clock::time_point start) {
  using Microseconds = std::chrono::microseconds;
  const auto began = duration_cast<Microseconds>(start.time_since_epoch()).count();
  const auto took = duration_cast<Microseconds>(std::chrono::system_clock::now() - start).count();
  const std::filesystem::path path = formatted("{}_{}.json", prefix, began);
  std::ofstream file(path);
  file << formatted(
              R"([{{"name": "model_run", "ph": "X", "pid": 0, "tid": 0, "ts": {}, "dur": {}, )"
              R"("args": {{"rows": {}, "first_token": {}, "tokens": {}}}}}])",
              began, took, run.rows.size(), run.first, run.end - run.first)
       << std::flush;
  if (!file) fail("cannot write the profile {}", path.string());
}

}  // namespace tokenmill
