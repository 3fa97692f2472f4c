#include "engine/model.h"

#include <set>
#include <utility>

#include "backends/cpu/cpu_runner.h"
#include "base/error.h"
#include "base/json.h"
#include "engine/scheduler.h"
#include "formats/checkpoint.h"
#include "formats/onnx/recogniser.h"

namespace tokenmill {
namespace {

// A model that has been read and matched to a backend, with no weight loaded yet.
struct Plan {
  Transformer transformer;
  cpu::Options options;
};

Plan make_plan(const Config& config) {
  const SessionOptions& session = config.decoder.session_options;
  for (const Provider& provider : session.providers) {
    if (provider.enabled && provider.name != "cpu") {
      throw Unsupported(formatted("the provider \"{}\" is not available", provider.name));
    }
  }
  const Settings settings = read_settings(session.entries);
  const bool is_checkpoint = config.format == ModelFormat::kCheckpoint;
  if (!is_checkpoint && session.entries.contains("tokenmill.weights")) {
    fail(
        "tokenmill.weights is for checkpoints, and {} is a GenAI folder, whose weights are used "
        "as stored",
        config.folder.string());
  }
  Transformer transformer =
      is_checkpoint ? read_checkpoint(config, settings.weights) : recognise_decoder(config);
  if (std::cmp_not_equal(config.vocab_size, transformer.shape.vocab_size)) {
    fail("vocab_size is {}, and the model in {} has {} tokens", config.vocab_size,
         config.folder.string(), transformer.shape.vocab_size);
  }
  const cpu::Options options =
      cpu::choose_options(transformer, settings, session.intra_op_num_threads);
  return {std::move(transformer), options};
}

void describe(const Plan& plan, nlohmann::ordered_json& report) {
  const auto& [model, options] = plan;
  std::set<std::string> weights;
  std::set<std::string> activations;
  const auto note = [&](const Linear& linear) {
    weights.insert(describe(linear.weight->form()));
    activations.insert(plan.options.int8_activations(linear.weight->form()) ? "int8" : "fp32");
  };
  note(model.head);
  for (const Layer& layer : model.layers) {
    for (const Linear* linear :
         {&layer.qkv, &layer.attention_output, &layer.gate_up, &layer.down}) {
      note(*linear);
    }
  }
  const cpu::MemoryNeeds memory = cpu::memory_needs(model, options);
  report["backend"] = "cpu";
  report["instruction_set"] = options.kernels->name;
  report["threads"] = options.threads;
  report["shape"] = {{"layers", model.layers.size()},
                     {"hidden_size", model.shape.hidden_size},
                     {"feed_forward_size", model.shape.feed_forward_size},
                     {"heads", model.shape.heads},
                     {"kv_heads", model.shape.kv_heads},
                     {"head_size", model.shape.head_size},
                     {"vocab_size", model.shape.vocab_size}};
  report["weights"] = weights;
  report["activations"] = activations;
  report["kv"] = name_of(options.kv_type);
  report["memory"] = {{"weights_bytes", memory.weights_bytes},
                      {"scratch_bytes", memory.scratch_bytes},
                      {"kv_bytes_per_token", memory.kv_bytes_per_token}};
}

}  // namespace

Model::Model(Config config)
    : config_(std::move(config)),
      settings_(read_settings(config_.decoder.session_options.entries)) {
  const Plan plan = make_plan(config_);
  scheduler_ = std::make_unique<Scheduler>(cpu::make_runner(plan.transformer, plan.options));
  config_.model_data.clear();
}

Model::~Model() = default;

std::string inspect(const Config& config) {
  nlohmann::ordered_json report = {
      {"folder", config.folder.string()},
      {"format", config.format == ModelFormat::kCheckpoint ? "checkpoint" : "genai"},
      {"type", config.type},
      {"context_length", config.context_length}};
  try {
    describe(make_plan(config), report);
  } catch (const Unsupported& reason) {
    report["backend"] = nullptr;
    report["reason"] = reason.what();
  }
  return report.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tokenmill
