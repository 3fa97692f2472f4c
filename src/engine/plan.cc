#include "engine/plan.h"

#include <algorithm>
#include <atomic>
#include <string_view>
#include <utility>

#include "backends/ort/ort_runner.h"
#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"
#include "formats/checkpoint.h"
#include "formats/image_checkpoint.h"
#include "formats/onnx/recogniser.h"
#include "formats/onnx/whisper_recogniser.h"
#include "formats/whisper_checkpoint.h"

namespace tokenmill {
namespace {

// Options of the provider "cuda" that tune ONNX Runtime's kernels, streams and allocator.
constexpr std::string_view kOrtCudaTuning[] = {"arena_extend_strategy",
                                               "cudnn_conv1d_pad_to_nc1d",
                                               "cudnn_conv_algo_search",
                                               "cudnn_conv_use_max_workspace",
                                               "do_copy_in_default_stream",
                                               "enable_skip_layer_norm_strict_mode",
                                               "fuse_conv_bias",
                                               "gpu_mem_limit",
                                               "prefer_nhwc",
                                               "sdpa_kernel",
                                               "tunable_op_enable",
                                               "tunable_op_max_tuning_duration_ms",
                                               "tunable_op_tuning_enable",
                                               "use_ep_level_unified_stream",
                                               "use_tf32"};

std::atomic<int> current_device = 0;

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

// Whether our CUDA backend is the one to try, and not the CPU's.
bool chooses_cuda(const SessionOptions& session, Backend backend) {
  if (backend == Backend::kOrt) throw Unsupported("tokenmill.backend is \"ort\"");
  for (const Provider& provider : session.providers) {
    if (!provider.enabled || provider.name == "cpu" || provider.name == "cuda") continue;
    throw Unsupported(formatted("Tokenmill has no backend for the provider \"{}\"", provider.name));
  }
  if (std::ranges::none_of(session.providers, &Provider::enabled)) return backend == Backend::kCuda;
  const bool cuda = session.accelerator() != nullptr;
  if (backend == (cuda ? Backend::kCpu : Backend::kCuda)) {
    throw Unsupported(formatted("tokenmill.backend is \"{}\", and the provider is \"{}\"",
                                cuda ? "cpu" : "cuda", cuda ? "cuda" : "cpu"));
  }
  return cuda;
}

SpeechModel read_whisper(const Config& config, const Settings& settings) {
  return config.format == ModelFormat::kCheckpoint
             ? read_whisper_checkpoint(config, settings.weights)
             : recognise_whisper(config);
}

Transformer read_transformer(const Config& config, const Settings& settings) {
  if (config.type == "whisper") return read_whisper(config, settings).decoder;
  return config.format == ModelFormat::kCheckpoint ? read_checkpoint(config, settings.weights)
                                                   : recognise_decoder(config);
}

CpuPlan plan_for_cpu(const Config& config, const Settings& settings) {
  CpuPlan plan;
  if (config.type == "whisper") {
    auto [encoder, decoder] = read_whisper(config, settings);
    plan.transformer = std::move(decoder);
    plan.speech = std::move(encoder);
  } else {
    plan.transformer = read_transformer(config, settings);
  }
  plan.options = cpu::choose_options(plan.transformer, settings,
                                     config.decoder.session_options.intra_op_num_threads);
  return plan;
}

cuda::Options read_cuda_options(const Provider& provider) {
  cuda::Options options;
  for (const auto& [key, value] : provider.options) {
    const auto reject = [&](const char* wanted) {
      fail("the cuda option {} is \"{}\", and should be {}", key, value, wanted);
    };
    if (key == "device_id") {
      options.device = whole_number<int>(value).value_or(-1);
      if (options.device < 0) reject("a number from 0 up");
    } else if (key == "enable_cuda_graph") {
      if (value != "0" && value != "1") reject("0 or 1");
      if (value == "0") options.max_graph_batch = 0;
    } else if (std::ranges::count(kOrtCudaTuning, key) > 0) {
      log::warning(formatted("the cuda option {} tunes ONNX Runtime alone", key));
    } else {
      throw Unsupported(formatted("Tokenmill's CUDA backend has no option \"{}\"", key));
    }
  }
  return options;
}

CudaPlan plan_for_cuda(const Config& config, const Settings& settings) {
  // Where tokenmill.backend chose CUDA, the provider may be absent, or have options and be off.
  SessionOptions session = config.decoder.session_options;
  const cuda::Options options = read_cuda_options(session.provider("cuda"));
  CudaPlan plan{read_transformer(config, settings), options, {}};
  cuda::check_supported(plan.transformer);
  try {
    plan.card = cuda::find_card(options.device);
  } catch (const Error& error) {
    throw Unsupported(error.what());  // ONNX Runtime needs no plug-in, and takes older cards
  }
  if (settings.kv != KvPrecision::kAuto && settings.kv != KvPrecision::kFloat16) {
    fail("tokenmill.kv should be auto or fp16 on CUDA, where the KV cache is always fp16");
  }
  if (settings.activations != ActivationPrecision::kAuto) {
    fail("tokenmill.activations should be auto on CUDA, where activations always have 16 bits");
  }
  return plan;
}

template <class OwnPlan>
OwnPlan with_images(OwnPlan plan, const Config& config, const Settings& settings) {
  if (auto encoder = read_image_encoder(config, settings.weights)) {
    plan.images = {std::move(*encoder),
                   cpu::choose_options(plan.transformer, settings,
                                       config.decoder.session_options.intra_op_num_threads)};
  }
  return plan;
}

OrtPlan plan_for_ort(const Config& config, const std::string& reason) {
  if (config.format == ModelFormat::kCheckpoint) {
    throw Unsupported(
        formatted("{}; and a checkpoint has no graph for ONNX Runtime to run", reason));
  }
  const SessionOptions& session = config.decoder.session_options;
  try {
    return {reason, ort::require_runtime(session)};
  } catch (const Unsupported& lack) {
    // Someone who asks for CUDA most likely means ours, so its failure comes first.
    if (session.accelerator() != nullptr && session.accelerator()->name == "cuda") {
      throw Unsupported(
          formatted("{}. Nor can ONNX Runtime run the model: {}", reason, lack.what()));
    }
    throw Unsupported(
        formatted("{}. The model needs ONNX Runtime because {}", lack.what(), reason));
  }
}

void require_runtime_for_media() {
  try {
    ort::require_runtime({});
  } catch (const Unsupported& lack) {
    throw Unsupported(formatted(
        "{}. The model needs ONNX Runtime for its encoders and its embedding graph", lack.what()));
  }
}

}  // namespace

Plan make_plan(const Config& config, const Settings& settings) {
  check_options(config);
  if (config.embedding) require_runtime_for_media();
  try {
    if (chooses_cuda(config.decoder.session_options, settings.backend)) {
      return with_images(plan_for_cuda(config, settings), config, settings);
    }
    return with_images(plan_for_cpu(config, settings), config, settings);
  } catch (const Unsupported& reason) {
    if (settings.backend == Backend::kCpu || settings.backend == Backend::kCuda) throw;
    return plan_for_ort(config, reason.what());
  }
}

void set_current_gpu(int device) {
  cuda::find_card(device);
  current_device = device;
}

int current_gpu() {
  const int device = current_device;
  cuda::find_card(device);
  return device;
}

Config on_current_gpu(Config config) {
  if (const int device = current_device; device != 0) {
    config.decoder.session_options.provider("cuda").options.emplace("device_id",
                                                                    std::to_string(device));
  }
  return config;
}

}  // namespace tokenmill
