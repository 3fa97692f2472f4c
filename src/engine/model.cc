#include "engine/model.h"

#include <set>
#include <utility>
#include <variant>

#include "backends/cpu/cpu_runner.h"
#include "backends/ort/ort_runner.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "base/os/quota.h"
#include "engine/plan.h"
#include "engine/scheduler.h"
#include "formats/onnx/signature.h"

namespace tokenmill {
namespace {

void describe(const Config&, const CpuPlan& plan, nlohmann::ordered_json& report) {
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
  const MemoryNeeds memory = cpu::memory_needs(model, options);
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

void describe(const Config& config, const OrtPlan& plan, nlohmann::ordered_json& report) {
  const DecoderConfig& decoder = config.decoder;
  report["backend"] = "ort";
  report["reason"] = plan.reason;
  report["onnxruntime"] = plan.version;
  report["device"] = ort::device_type(decoder.session_options);
  report["threads"] = decoder.session_options.threads();
  report["shape"] = {
      {"layers", decoder.num_hidden_layers},  {"hidden_size", decoder.hidden_size},
      {"heads", decoder.num_attention_heads}, {"kv_heads", decoder.num_key_value_heads},
      {"head_size", decoder.head_size},       {"vocab_size", config.vocab_size}};
}

ort::LoadedGraph load(const Config& config, const Settings& settings, const OrtPlan& plan) {
  log::write(log::Topic::kOrtLib,
             formatted("using ONNX Runtime {}, because {}", plan.version, plan.reason));
  if (settings.kv != KvPrecision::kAuto || settings.activations != ActivationPrecision::kAuto) {
    log::warning("ONNX Runtime uses the graph's types, not tokenmill.kv or tokenmill.activations");
  }
  if (settings.prefix_cache_tokens.value_or(0) > 0)
    log::warning("ONNX Runtime has no prefix cache");
  try {
    return ort::load_graph(config, read_rotary_switch(config));
  } catch (const Error& error) {
    fail("{}. The model needs ONNX Runtime because {}", error.what(), plan.reason);
  }
}

size_t default_idle_tokens(const CpuPlan& plan) {
  constexpr size_t kLongSystemPrompt = 4096;
  const size_t token_bytes = cpu::kv_bytes_per_token(plan.transformer, plan.options);
  return std::min(kLongSystemPrompt, available_memory() / 10 / token_bytes);
}

// As in GenAI, a draft model with no session options of its own takes the decoder's.
Config draft_config(Config config) {
  if (config.format == ModelFormat::kCheckpoint) {
    fail("model.draft names a graph, so it needs a GenAI folder, and {} is a checkpoint",
         config.folder.string());
  }
  DecoderConfig draft = std::exchange(config.draft, std::nullopt).value_or(DecoderConfig());
  SessionOptions& session = draft.session_options;
  if (session.entries.empty() && session.providers.empty() && session.intra_op_num_threads == 0) {
    session = config.decoder.session_options;
  }
  config.decoder = std::move(draft);
  return config;
}

AdapterTargets adapter_targets_of(const Transformer& model) {
  AdapterTargets targets{model.shape, model.layers.size(), model.adapter_slots};
  for (AdapterSlot& slot : targets.slots)
    slot.fallback.reset();  // it may be in the caller's memory
  return targets;
}

}  // namespace

Model::Model(Config config)
    : config_(std::move(config)),
      settings_(read_settings(config_.decoder.session_options.entries)) {
  const Plan plan = make_plan(config_, settings_);
  std::unique_ptr<Runner> runner;
  size_t idle_tokens = 0;
  if (const auto* own = std::get_if<CpuPlan>(&plan)) {
    runner = cpu::make_runner(own->transformer, own->options);
    idle_tokens = settings_.prefix_cache_tokens.value_or(default_idle_tokens(*own));
    signature_ = read_signature(config_);
    adapter_targets_ = adapter_targets_of(own->transformer);
  } else {
    ort::LoadedGraph graph = load(config_, settings_, std::get<OrtPlan>(plan));
    runner = std::move(graph.runner);
    signature_ = std::move(graph.signature);
  }
  scheduler_ = std::make_unique<Scheduler>(std::move(runner), idle_tokens);
  if (config_.draft) draft_ = std::make_unique<Model>(draft_config(config_));
  config_.model_data.clear();
}

Model::Model(Config config, std::unique_ptr<Runner> runner, std::unique_ptr<const Model> draft)
    : config_(std::move(config)),
      scheduler_(std::make_unique<Scheduler>(std::move(runner))),
      draft_(std::move(draft)) {}

Model::~Model() = default;

std::string_view Model::device_type() const {
  return ort::device_type(config_.decoder.session_options);
}

std::string inspect(const Config& config) {
  nlohmann::ordered_json report = {
      {"folder", config.folder.string()},
      {"format", config.format == ModelFormat::kCheckpoint ? "checkpoint" : "genai"},
      {"type", config.type},
      {"context_length", config.context_length}};
  try {
    std::visit([&](const auto& plan) { describe(config, plan, report); },
               make_plan(config, read_settings(config.decoder.session_options.entries)));
  } catch (const Unsupported& reason) {
    report["backend"] = nullptr;
    report["reason"] = reason.what();
  }
  return report.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tokenmill
