#include "engine/model.h"

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "backends/cpu/cpu_runner.h"
#include "backends/cpu/image_encoder.h"
#include "backends/cpu/speech_encoder.h"
#include "backends/cuda/kv_cache.h"
#include "backends/ort/embedding_graph.h"
#include "backends/ort/multimodal_encoder.h"
#include "backends/ort/ort_runner.h"
#include "backends/ort/providers.h"
#include "backends/ort/speech_encoder.h"
#include "base/error.h"
#include "base/log.h"
#include "base/os/quota.h"
#include "decode/grammar.h"
#include "engine/adapters.h"
#include "engine/identity.h"
#include "engine/plan.h"
#include "engine/scheduler.h"
#include "engine/weights_room.h"
#include "formats/onnx/signature.h"
#include "model/linears.h"
#include "model/media_encoder.h"

namespace tokenmill {
namespace {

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

std::unique_ptr<Runner> make_runner(const CpuPlan& plan) {
  return cpu::make_runner(plan.transformer, plan.options);
}

std::unique_ptr<Runner> make_runner(const CudaPlan& plan) {
  return cuda::make_runner(plan.transformer, plan.options);
}

// How many tokens' KV would fit in the memory that is free now.
size_t room_for_tokens(const CpuPlan& plan) {
  return available_memory() / cpu::kv_bytes_per_token(plan.transformer, plan.options);
}

size_t room_for_tokens(const CudaPlan& plan) {
  const Transformer& model = plan.transformer;
  const size_t token_bytes = model.layers.size() * cuda::layer_bytes_per_token(model.shape);
  return cuda::find_card(plan.options.device).free_bytes / token_bytes;
}

// Of a graph, whose cache is taken to be fp32.
size_t room_for_tokens(const DecoderConfig& decoder) {
  const size_t token_bytes = 2 * sizeof(float) * decoder.num_hidden_layers *
                             decoder.num_key_value_heads * decoder.head_size;
  return available_memory() / std::max<size_t>(token_bytes, 1);
}

size_t kv_budget(const EngineConfig& engine, const Settings& settings, size_t room) {
  if (settings.kv_budget_tokens) return *settings.kv_budget_tokens;
  if (engine.num_blocks > 0) return size_t{1} * engine.num_blocks * engine.block_size;
  return static_cast<size_t>(engine.memory_share * static_cast<double>(room));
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
  // It reads only the text.
  config.encoder.reset();
  config.vision.reset();
  config.speech.reset();
  config.embedding.reset();
  return config;
}

AdapterTargets adapter_targets_of(const Transformer& model) {
  AdapterTargets targets{model.shape, model.layers.size(), model.adapter_slots};
  for (AdapterSlot& slot : targets.slots)
    slot.fallback.reset();  // it may be in the caller's memory
  return targets;
}

// The last steps before any backend of ours reads the weights.
AdapterTargets prepare(Transformer& model, const Config& config, const Settings& settings,
                       const LoadProgress& progress) {
  AdapterTargets targets = adapter_targets_of(model);
  if (config.format == ModelFormat::kCheckpoint && settings.weights == CheckpointWeights::kInt4) {
    constexpr double kShareOfLoad = 0.25;
    targets.rescaling = fit_int4(model, static_cast<size_t>(config.bos_token_id),
                                 config.decoder.session_options.threads(),
                                 [&](double share) { progress.reach(kShareOfLoad * share); });
  }
  progress.watch(linears_of(model));
  return targets;
}

}  // namespace

Model::Model(Config config, ProgressCallback on_progress)
    : config_(on_current_gpu(std::move(config))),
      settings_(read_settings(config_.decoder.session_options.entries)) {
  const LoadProgress progress(std::move(on_progress));
  Plan plan = make_plan(config_, settings_);
  const auto start = [&](std::unique_ptr<Runner> runner, size_t idle_tokens, size_t room) {
    if (config_.embedding) {
      embedding_ = std::make_shared<ort::EmbeddingGraph>(config_, runner->limits().embedding_size);
      runner = ort::taking_ids(std::move(runner), embedding_);
    }
    scheduler_ = std::make_unique<Scheduler>(std::move(runner), idle_tokens,
                                             kv_budget(config_.engine, settings_, room));
  };
  const auto load_own = [&](auto& own) {
    constexpr size_t kLongSystemPrompt = 4096;
    adapter_targets_ = prepare(own.transformer, config_, settings_, progress);
    if (own.images) {
      progress.watch(linears_of(own.images->encoder.body.layers));
      media_encoder_ = cpu::make_image_encoder(own.images->encoder, own.images->options);
    }
    std::unique_ptr<Runner> runner = make_runner(own);
    const size_t room = room_for_tokens(own);
    const size_t idle_tokens =
        settings_.prefix_cache_tokens.value_or(std::min(kLongSystemPrompt, room / 10));
    start(std::move(runner), config_.engine.prefix_caching ? idle_tokens : 0, room);
    signature_ = read_signature(config_);
  };
  if (auto* on_cpu = std::get_if<CpuPlan>(&plan)) {
    require_room(config_, *on_cpu);
    if (on_cpu->speech) progress.watch(linears_of(*on_cpu->speech));
    load_own(*on_cpu);
    if (const auto& speech = on_cpu->speech) {
      media_encoder_ =
          cpu::make_speech_encoder(*speech, on_cpu->transformer.shape, on_cpu->options);
    }
  } else if (auto* on_cuda = std::get_if<CudaPlan>(&plan)) {
    require_room(config_, *on_cuda);
    load_own(*on_cuda);
    device_type_ = "CUDA";
  } else {
    ort::LoadedGraph graph = load(config_, settings_, std::get<OrtPlan>(plan));
    start(std::move(graph.runner), 0, room_for_tokens(config_.decoder));
    signature_ = std::move(graph.signature);
    if (config_.type == "whisper") media_encoder_ = ort::load_speech_encoder(config_, signature_);
    device_type_ = ort::device_type(config_.decoder.session_options);
  }
  if (embedding_) {
    media_encoder_ = ort::load_multimodal_encoder(config_, embedding_, [&](const auto& file) {
      return own_adapters_.emplace_back(load_adapter(*this, file, file.filename().string())).loaded;
    });
  }
  if (config_.draft) draft_ = std::make_unique<Model>(draft_config(config_));
  identity_ = identify(config_, settings_, plan);
  config_.model_data.clear();
  progress.reach(1);
}

Model::Model(Config config, std::unique_ptr<Runner> runner, std::unique_ptr<const Model> draft)
    : config_(std::move(config)),
      scheduler_(std::make_unique<Scheduler>(std::move(runner))),
      draft_(std::move(draft)) {}

Model::~Model() = default;

const GrammarCompiler& Model::grammars() const {
  const std::scoped_lock lock(grammars_mutex_);
  if (!grammars_) {
    grammars_ = std::make_unique<GrammarCompiler>(tokenizer_.get(), config_.vocab_size,
                                                  config_.eos_token_ids);
  }
  return *grammars_;
}

}  // namespace tokenmill
