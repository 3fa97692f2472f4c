#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/search_options.h"
#include "model/speculative_options.h"

namespace tokenmill {

// In ONNX Runtime's order.
enum class HardwareType { kCpu, kGpu, kNpu };

// From "CPU", "GPU" or "NPU", in any case. Fails on another name.
HardwareType hardware_type(std::string_view name);

// Which of a provider's devices may be used. What is not set admits all.
struct DeviceFilter {
  std::optional<HardwareType> type;
  std::optional<uint32_t> vendor_id;
  std::optional<uint32_t> device_id;

  bool admits(const DeviceFilter& device) const;
  std::string describe() const;  // in the config's words
  bool operator==(const DeviceFilter&) const = default;
};

// In lower case, without the suffix "ExecutionProvider".
std::string provider_name(std::string_view spelling);

struct Provider {
  std::string name;  // as provider_name gives it
  std::map<std::string, std::string> options;
  DeviceFilter filter = {};
  bool enabled = false;
};

enum class GraphOptimization { kNone, kBasic, kExtended, kAll };

struct SessionOptions {
  int32_t intra_op_num_threads = 0;            // 0: one for each core that we may use
  std::map<std::string, std::string> entries;  // the string entries, our settings among them
  std::vector<Provider> providers;             // none enabled means the CPU

  // These tune ONNX Runtime alone.
  int32_t inter_op_num_threads = 0;
  bool enable_cpu_mem_arena = true;
  bool enable_mem_pattern = true;
  GraphOptimization graph_optimization = GraphOptimization::kAll;
  std::string log_id;
  std::optional<int32_t> log_severity_level;
  int32_t log_verbosity_level = 0;
  std::string profile_prefix;  // empty for no profile
  std::filesystem::path custom_ops_library;

  // intra_op_num_threads, or its default.
  size_t threads() const;
  // The first enabled provider that is not the CPU, or null.
  const Provider* accelerator() const;

  // Disables every provider, but remembers its options.
  void clear_providers();
  // Enables a provider, after those that are enabled already.
  void append_provider(std::string_view name);
  // Enables the provider too.
  void set_provider_option(std::string_view name, std::string_view key, std::string_view value);
  // The entry of that name, added if need be, but not enabled.
  Provider& provider(std::string_view name);
};

// How the graph takes the cache of its windowed layers. The window that it applies is in the graph.
struct SlidingWindow {
  int32_t window_size = 0;
  bool slide_key_value_cache = true;  // false if attention itself manages a shared buffer
};

// One graph of a GenAI folder.
struct GraphConfig {
  std::string filename;
  // The graph's name for each role, such as "past_key_names": "past_key_values.%d.key". The roles
  // that have a default are always present.
  std::map<std::string, std::string> inputs;
  std::map<std::string, std::string> outputs;
  SessionOptions session_options;
  std::map<std::string, std::string> run_options;  // ONNX Runtime's run config entries
};

struct DecoderConfig : GraphConfig {
  int32_t hidden_size = 0;
  int32_t head_size = 0;
  int32_t num_attention_heads = 0;
  int32_t num_key_value_heads = 0;
  int32_t num_hidden_layers = 0;
  SlidingWindow sliding_window;
};

// A graph that turns images or sounds into features.
struct MediaConfig : GraphConfig {
  std::string config_filename;   // of its processor's steps
  std::string adapter_filename;  // of the decoder's adapter for such input; empty for none
  // Qwen-VL's: a token stands for a square of this many patches a side, each of this many pixels.
  int32_t spatial_merge_size = 2;
  int32_t patch_size = 14;
};

// GenAI's two kinds of batching, which are one here.
struct EngineConfig {
  int32_t max_batch_size = 64;       // turns that run at once
  int32_t max_scheduled_tokens = 0;  // in a step; 0 for the backend's own limit
  // The KV budget: blocks of positions, or for 0 a share of the memory that is free after loading.
  int32_t num_blocks = 0;
  int32_t block_size = 256;
  double memory_share = 0.9;
  bool prefix_caching = true;
};

enum class ModelFormat { kGenAi, kCheckpoint };

// What genai_config.json says, or what it would say for a Hugging Face checkpoint.
struct Config {
  std::filesystem::path folder;
  ModelFormat format = ModelFormat::kGenAi;
  std::string type;
  std::string tokenizer_dir;  // inside the folder
  int32_t vocab_size = 0;
  int32_t context_length = 0;
  int32_t bos_token_id = 0;
  int32_t pad_token_id = 0;
  std::vector<int32_t> eos_token_ids;
  // Begin and end of a tool call, and of reasoning.
  std::optional<int32_t> bot_token_id, eot_token_id, bor_token_id, eor_token_id;
  // Those that stand for media in a prompt.
  std::optional<int32_t> image_token_id, audio_token_id;
  DecoderConfig decoder;
  std::optional<DecoderConfig> draft;  // a smaller decoder with the same vocabulary
  // Whisper's, with the same keys as a decoder.
  std::optional<DecoderConfig> encoder;
  std::optional<MediaConfig> vision, speech;
  std::optional<GraphConfig> embedding;  // turns ids and features into what the decoder takes
  SearchOptions search;
  SpeculativeOptions speculative;
  EngineConfig engine;
  // Files that the caller holds in memory, by name. They are valid only until the model exists.
  std::map<std::string, std::span<const std::byte>> model_data;
};

}  // namespace tokenmill
