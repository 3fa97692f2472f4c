#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

namespace tokenmill {

enum class CheckpointWeights { kInt8, kInt4, kOriginal };
enum class KvPrecision { kAuto, kFloat16, kFloat32, kInt8 };
enum class ActivationPrecision { kAuto, kInt8, kFloat32 };
enum class Backend { kAuto, kCpu, kCuda, kOrt };

// What GenAI has no option for. Each is a `tokenmill.NAME` entry of the decoder's session options,
// and takes its default from the environment variable `TOKENMILL_NAME`.
struct Settings {
  CheckpointWeights weights = CheckpointWeights::kInt8;
  KvPrecision kv = KvPrecision::kAuto;  // fp16 for quantised weights, else fp32
  ActivationPrecision activations = ActivationPrecision::kAuto;  // as the weights' form allows
  Backend backend = Backend::kAuto;  // our own if it takes the model, else ONNX Runtime
  bool keep_eos = false;             // whether a finished sequence ends with its EOS token
  bool chat_prompt_lookup = true;
  std::optional<size_t> prefix_cache_tokens;  // of KV that is kept with no generator using it
  std::optional<size_t> kv_budget_tokens;     // of all KV
};

// Fails on an unknown `tokenmill.` entry or value.
Settings read_settings(const std::map<std::string, std::string>& session_entries);

}  // namespace tokenmill
