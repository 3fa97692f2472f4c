#include "engine/inspect.h"

#include <set>
#include <variant>
#include <vector>

#include "backends/cpu/cpu_runner.h"
#include "backends/cpu/image_encoder.h"
#include "backends/cpu/speech_encoder.h"
#include "backends/ort/ort_runner.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "base/json.h"
#include "engine/plan.h"
#include "model/linears.h"

namespace tokenmill {
namespace {

template <class Part>
std::vector<WeightForm> weight_forms(Part part) {
  std::vector<WeightForm> forms;
  for (const Linear* linear : linears_of(part)) forms.push_back(linear->weight->form());
  return forms;
}

// How one of our own backends holds a model.
struct Holding {
  std::set<std::string> weights;
  std::set<std::string> activations;
  std::string_view kv;
  MemoryNeeds memory;
};

void describe(const Transformer& model, const Holding& holding, nlohmann::ordered_json& report) {
  report["shape"] = {{"layers", model.layers.size()},
                     {"hidden_size", model.shape.hidden_size},
                     {"feed_forward_size", model.shape.feed_forward_size},
                     {"heads", model.shape.heads},
                     {"kv_heads", model.shape.kv_heads},
                     {"head_size", model.shape.head_size},
                     {"vocab_size", model.shape.vocab_size}};
  report["weights"] = holding.weights;
  report["activations"] = holding.activations;
  report["kv"] = holding.kv;
  report["memory"] = {{"weights_bytes", holding.memory.weights_bytes},
                      {"scratch_bytes", holding.memory.scratch_bytes},
                      {"kv_bytes_per_token", holding.memory.kv_bytes_per_token}};
}

void describe(const ImagePlan& plan, nlohmann::ordered_json& report) {
  const ImageEncoder& encoder = plan.encoder;
  report["image_encoder"] = {{"backend", "cpu"},
                             {"layers", encoder.body.layers.size()},
                             {"hidden_size", encoder.body.shape.hidden_size},
                             {"tile_pixels", encoder.side * encoder.patch_size},
                             {"tile_tokens", encoder.tile_tokens()},
                             {"weights", describe(encoder.body.layers[0].qkv.weight->form())},
                             {"weights_bytes", cpu::packed_bytes(encoder, plan.options)}};
}

void describe(const SpeechEncoder& encoder, const CpuPlan& plan, nlohmann::ordered_json& report) {
  std::set<std::string> weights;
  for (const WeightForm& form : weight_forms(encoder)) weights.insert(describe(form));
  report["speech_encoder"] = {
      {"backend", "cpu"},
      {"layers", encoder.body.layers.size()},
      {"mel_bins", encoder.mel_bins()},
      {"frames", encoder.frames()},
      {"weights", weights},
      {"weights_bytes", cpu::packed_bytes(encoder, plan.options)},
      {"clip_bytes", cpu::clip_bytes(encoder, plan.transformer.shape, plan.options)}};
}

void describe(const Config&, const CpuPlan& plan, nlohmann::ordered_json& report) {
  const Transformer& model = plan.transformer;
  const cpu::Options& options = plan.options;
  Holding holding{{}, {}, name_of(options.kv_type), cpu::memory_needs(model, options)};
  for (const WeightForm& form : weight_forms(model)) {
    holding.weights.insert(describe(form));
    holding.activations.insert(options.int8_activations(form) ? "int8" : "fp32");
  }
  report["backend"] = "cpu";
  report["instruction_set"] = options.kernels->name;
  report["threads"] = options.threads;
  describe(model, holding, report);
  if (plan.speech) describe(*plan.speech, plan, report);
  if (plan.images) describe(*plan.images, report);
}

void describe(const Config&, const CudaPlan& plan, nlohmann::ordered_json& report) {
  const auto& [model, options, card, images] = plan;
  Holding holding{{}, {}, "fp16", cuda::memory_needs(model)};
  for (WeightForm form : weight_forms(model)) {
    if (form.quantised() || form.type != FloatType::kBFloat16) form.type = FloatType::kFloat16;
    holding.weights.insert(describe(form));
    holding.activations.emplace(name_of(form.type));
  }
  report["backend"] = "cuda";
  report["device"] = "CUDA";
  report["card"] = {{"id", options.device},
                    {"name", card.name},
                    {"capability", formatted("{}.{}", card.capability / 10, card.capability % 10)},
                    {"free_bytes", card.free_bytes}};
  report["cuda_graphs"] = options.max_graph_batch > 0;
  describe(model, holding, report);
  if (images) describe(*images, report);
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

void describe_media_graphs(const Config& config, nlohmann::ordered_json& report) {
  report["onnxruntime"] = ort::require_runtime({});
  const auto add = [&](const auto& graph) {
    if (graph) report["media_graphs"].push_back(graph->filename);
  };
  add(config.vision);
  add(config.speech);
  add(config.embedding);
}

}  // namespace

std::string inspect(const Config& config) {
  nlohmann::ordered_json report = {
      {"folder", config.folder.string()},
      {"format", config.format == ModelFormat::kCheckpoint ? "checkpoint" : "genai"},
      {"type", config.type},
      {"context_length", config.context_length}};
  try {
    std::visit(
        [&](const auto& plan) { describe(config, plan, report); },
        make_plan(on_current_gpu(config), read_settings(config.decoder.session_options.entries)));
    if (config.embedding) describe_media_graphs(config, report);
  } catch (const Unsupported& reason) {
    report["backend"] = nullptr;
    report["reason"] = reason.what();
  }
  return report.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tokenmill
