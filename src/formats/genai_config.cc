#include "formats/genai_config.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "formats/config_files.h"
#include "formats/folder_options.h"
#include "formats/genai_names.h"
#include "formats/json_value.h"

namespace tokenmill {
namespace {

// A file may come from a newer builder than we know, so its unknown keys are only logged. In an
// overlay one is likelier a slip.
enum class Origin { kFile, kOverlay };

template <class Section>
struct Key {
  std::string_view name;
  void (*read)(Section&, const JsonValue&, Origin);
};

void report_unknown(const JsonValue& value, Origin origin) {
  if (origin == Origin::kOverlay) fail("{} is an unknown key", value.place());
  log::warning(formatted("{} is an unknown key, and is ignored", value.place()));
}

// Reads the member if the table has its name.
template <class Section, size_t Count>
bool read_member(Section& section, const Key<Section> (&keys)[Count], std::string_view name,
                 const JsonValue& value, Origin origin) {
  const auto* key = std::ranges::find(keys, name, &Key<Section>::name);
  if (key == std::end(keys)) return false;
  key->read(section, value, origin);
  return true;
}

template <const auto& Keys>
constexpr auto kMembers = [](auto& section, const JsonValue& object, Origin origin) {
  for (const auto& [name, value] : object.members()) {
    if (!read_member(section, Keys, name, value, origin)) report_unknown(value, origin);
  }
};

template <auto Field, auto Get>
constexpr auto kStore =
    [](auto& section, const JsonValue& value, Origin) { section.*Field = (value.*Get)(); };

template <auto Field>
constexpr auto kInteger = kStore<Field, &JsonValue::integer>;

template <auto Field>
constexpr auto kText = kStore<Field, &JsonValue::text>;

template <auto Field, int32_t Minimum = 0>
constexpr auto kCount = [](auto& section, const JsonValue& value, Origin) {
  section.*Field = value.integer_from(Minimum);
};

// For keys that cannot change our results. Their type is still checked.
template <auto Get>
constexpr auto kUnused = [](auto&, const JsonValue& value, Origin) { (value.*Get)(); };

constexpr auto kUnusedInteger = kUnused<&JsonValue::integer>;
constexpr auto kUnusedArray = kUnused<&JsonValue::elements>;
constexpr auto kUnusedObject = kUnused<&JsonValue::members>;

template <auto Field>
void read_hardware_id(DeviceFilter& filter, const JsonValue& value, Origin) {
  if (!std::in_range<uint32_t>(value.size())) value.reject("a number of 32 bits");
  filter.*Field = static_cast<uint32_t>(value.size());
}

void read_hardware_type(DeviceFilter& filter, const JsonValue& value, Origin) {
  const std::string& name = value.text();
  try {
    filter.type = hardware_type(name);
  } catch (const Error&) {
    value.reject("CPU, GPU or NPU");
  }
}

constexpr Key<DeviceFilter> kFilterKeys[] = {
    {"hardware_device_type", read_hardware_type},
    {"hardware_vendor_id", read_hardware_id<&DeviceFilter::vendor_id>},
    {"hardware_device_id", read_hardware_id<&DeviceFilter::device_id>},
};

void read_providers(SessionOptions& session, const JsonValue& list, Origin origin) {
  for (const JsonValue& element : list.elements()) {
    for (const auto& [name, options] : element.members()) {
      // As in GenAI, an overlay gives a provider options without choosing it.
      if (origin == Origin::kFile) session.append_provider(name);
      Provider& provider = session.provider(name);
      for (const auto& [key, value] : options.members()) {
        if (key == "device_filtering_options" && value.is_object()) {
          provider.filter = {};  // as in GenAI, an overlay replaces all of it
          kMembers<kFilterKeys>(provider.filter, value, origin);
        } else {
          provider.options[key] = value.text();
        }
      }
    }
  }
}

void read_entries(SessionOptions& session, const JsonValue& entries, Origin) {
  for (const auto& [name, value] : entries.members()) session.entries[name] = value.text();
}

void read_optimization(SessionOptions& session, const JsonValue& value, Origin) {
  constexpr std::string_view kLevels[] = {"ORT_DISABLE_ALL", "ORT_ENABLE_BASIC",
                                          "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"};
  const auto* level = std::ranges::find(kLevels, value.text());
  if (level == std::end(kLevels)) {
    value.reject(formatted("{}, {}, {} or {}", kLevels[0], kLevels[1], kLevels[2], kLevels[3]));
  }
  session.graph_optimization = static_cast<GraphOptimization>(level - kLevels);
}

constexpr Key<SessionOptions> kSessionKeys[] = {
    {"intra_op_num_threads", kCount<&SessionOptions::intra_op_num_threads>},
    {"provider_options", read_providers},
    {"config_entries", read_entries},
    {"inter_op_num_threads", kCount<&SessionOptions::inter_op_num_threads>},
    {"enable_cpu_mem_arena", kStore<&SessionOptions::enable_cpu_mem_arena, &JsonValue::boolean>},
    {"enable_mem_pattern", kStore<&SessionOptions::enable_mem_pattern, &JsonValue::boolean>},
    {"graph_optimization_level", read_optimization},
    {"log_id", kText<&SessionOptions::log_id>},
    {"log_severity_level", kCount<&SessionOptions::log_severity_level>},
    {"log_verbosity_level", kCount<&SessionOptions::log_verbosity_level>},
    {"enable_profiling", kText<&SessionOptions::profile_prefix>},
    {"custom_ops_library", kText<&SessionOptions::custom_ops_library>},
};

// Keys that GenAI once had for some of ONNX Runtime's session config entries.
struct OldSessionKey {
  std::string_view name;
  const char* entry;
  bool is_boolean;
};

constexpr OldSessionKey kOldSessionKeys[] = {
    {"use_env_allocators", "session.use_env_allocators", true},
    {"disable_cpu_ep_fallback", "session.disable_cpu_ep_fallback", true},
    {"disable_quant_qdq", "session.disable_quant_qdq", true},
    {"enable_quant_qdq_cleanup", "session.enable_quant_qdq_cleanup", true},
    {"ep_context_enable", "ep.context_enable", true},
    {"ep_context_embed_mode", "ep.context_embed_mode", false},
    {"ep_context_file_path", "ep.context_file_path", false},
};

void read_session(GraphConfig& graph, const JsonValue& object, Origin origin) {
  SessionOptions& session = graph.session_options;
  for (const auto& [name, value] : object.members()) {
    if (read_member(session, kSessionKeys, name, value, origin)) continue;
    const auto* old = std::ranges::find(kOldSessionKeys, name, &OldSessionKey::name);
    if (old != std::end(kOldSessionKeys)) {
      session.entries[old->entry] = old->is_boolean ? (value.boolean() ? "1" : "0") : value.text();
    } else if (value.is_text() || name.starts_with("tokenmill.")) {
      session.entries[name] = value.text();
    } else {
      report_unknown(value, origin);
    }
  }
}

void read_run_options(GraphConfig& graph, const JsonValue& object, Origin origin) {
  for (const auto& [name, value] : object.members()) {
    if (value.is_text()) {
      graph.run_options[name] = value.text();
    } else {
      report_unknown(value, origin);
    }
  }
}

void read_names(std::map<std::string, std::string>& names, std::span<const GraphRole> roles,
                const JsonValue& object, Origin origin) {
  for (const auto& [role, value] : object.members()) {
    if (std::ranges::find(roles, role, &GraphRole::name) == roles.end()) {
      report_unknown(value, origin);
    } else {
      names[role] = value.text();
    }
  }
}

constexpr Key<GraphConfig> kGraphKeys[] = {
    {"filename", kText<&GraphConfig::filename>},
    {"session_options", read_session},
    {"run_options", read_run_options},
};

struct GraphRoles {
  std::span<const GraphRole> inputs;
  std::span<const GraphRole> outputs;
};

constexpr GraphRoles kDecoderRoles{kInputRoles, kOutputRoles};

// Keeps the names that the graph has already.
void add_default_names(GraphConfig& graph, const GraphRoles& roles) {
  graph.inputs.merge(default_names(roles.inputs));
  graph.outputs.merge(default_names(roles.outputs));
}

// `keys` are those that not every graph has.
template <class Section, size_t Count>
void read_graph(Section& graph, const GraphRoles& roles, const Key<Section> (&keys)[Count],
                const JsonValue& object, Origin origin) {
  add_default_names(graph, roles);
  for (const auto& [name, value] : object.members()) {
    if (name == "inputs") {
      read_names(graph.inputs, roles.inputs, value, origin);
    } else if (name == "outputs") {
      read_names(graph.outputs, roles.outputs, value, origin);
    } else if (!read_member<GraphConfig>(graph, kGraphKeys, name, value, origin) &&
               !read_member(graph, keys, name, value, origin)) {
      report_unknown(value, origin);
    }
  }
}

template <class Section>
Section& made(std::optional<Section>& section) {
  return section ? *section : section.emplace();
}

constexpr Key<SlidingWindow> kWindowKeys[] = {
    {"window_size", kCount<&SlidingWindow::window_size>},
    {"slide_key_value_cache", kStore<&SlidingWindow::slide_key_value_cache, &JsonValue::boolean>},
    // These lay out GenAI's buffers.
    {"layers", kUnusedArray},
    {"cache_slack", kUnusedInteger},
    {"slide_inputs", kUnused<&JsonValue::boolean>},
    {"alignment", kUnused<&JsonValue::text>},
    {"pad_value", kUnusedInteger},
};

void read_window(DecoderConfig& decoder, const JsonValue& object, Origin origin) {
  kMembers<kWindowKeys>(decoder.sliding_window, object, origin);
}

constexpr Key<DecoderConfig> kDecoderKeys[] = {
    {"hidden_size", kCount<&DecoderConfig::hidden_size>},
    {"head_size", kCount<&DecoderConfig::head_size>},
    {"num_attention_heads", kCount<&DecoderConfig::num_attention_heads>},
    {"num_key_value_heads", kCount<&DecoderConfig::num_key_value_heads>},
    {"num_hidden_layers", kCount<&DecoderConfig::num_hidden_layers>},
    {"sliding_window", read_window},
    // These lay out GenAI's buffers. What the model computes is in its graph.
    {"layer_types", kUnusedArray},
    {"conv_cache_size", kUnusedInteger},
    {"state_groups", kUnusedArray},
    {"state_update_capacity", kUnusedInteger},
    {"pipeline", kUnusedArray},
};

constexpr Key<MediaConfig> kMediaKeys[] = {
    {"config_filename", kText<&MediaConfig::config_filename>},
    {"adapter_filename", kText<&MediaConfig::adapter_filename>},
    {"spatial_merge_size", kCount<&MediaConfig::spatial_merge_size, 1>},
    {"patch_size", kCount<&MediaConfig::patch_size, 1>},
    {"tokens_per_second", kUnused<&JsonValue::number>},  // of a video
};

void read_decoder(Config& config, const JsonValue& object, Origin origin) {
  read_graph(config.decoder, kDecoderRoles, kDecoderKeys, object, origin);
}

void read_draft(Config& config, const JsonValue& object, Origin origin) {
  read_graph(made(config.draft), kDecoderRoles, kDecoderKeys, object, origin);
}

void read_encoder(Config& config, const JsonValue& object, Origin origin) {
  read_graph(made(config.encoder), {kEncoderInputRoles, kEncoderOutputRoles}, kDecoderKeys, object,
             origin);
}

void read_vision(Config& config, const JsonValue& object, Origin origin) {
  if (!config.vision) config.vision.emplace().config_filename = "processor_config.json";
  read_graph(*config.vision, {kVisionInputRoles, kVisionOutputRoles}, kMediaKeys, object, origin);
}

void read_speech(Config& config, const JsonValue& object, Origin origin) {
  if (!config.speech) config.speech.emplace().config_filename = "audio_processor_config.json";
  read_graph(*config.speech, {kSpeechInputRoles, kSpeechOutputRoles}, kMediaKeys, object, origin);
}

void read_embedding(Config& config, const JsonValue& object, Origin origin) {
  read_graph(made(config.embedding), {kEmbeddingInputRoles, kEmbeddingOutputRoles}, kGraphKeys,
             object, origin);
}

void read_type(Config& config, const JsonValue& value, Origin) {
  if (std::ranges::find(kModelTypes, value.text()) == std::end(kModelTypes)) {
    fail("{}, which is an unknown model type", value.describe());
  }
  config.type = value.text();
}

// As in GenAI, an array adds to the ids and a number replaces them.
void read_eos(Config& config, const JsonValue& value, Origin) {
  if (!value.is_array()) config.eos_token_ids.clear();
  for (const int32_t id : value.integers()) config.eos_token_ids.push_back(id);
}

// Some builders copied a checkpoint's list of EOS ids here.
void read_pad(Config& config, const JsonValue& value, Origin) {
  const std::vector<int32_t> ids = value.integers();
  if (ids.empty()) value.reject("a token id");
  config.pad_token_id = ids[0];
}

constexpr Key<Config> kModelKeys[] = {
    {"type", read_type},
    {"tokenizer_dir", kText<&Config::tokenizer_dir>},
    {"vocab_size", kCount<&Config::vocab_size>},
    {"context_length", kCount<&Config::context_length, 1>},
    {"eos_token_id", read_eos},
    {"pad_token_id", read_pad},
    {"bos_token_id", kInteger<&Config::bos_token_id>},
    {"bot_token_id", kInteger<&Config::bot_token_id>},
    {"eot_token_id", kInteger<&Config::eot_token_id>},
    {"bor_token_id", kInteger<&Config::bor_token_id>},
    {"eor_token_id", kInteger<&Config::eor_token_id>},
    {"decoder", read_decoder},
    {"draft", read_draft},
    {"encoder", read_encoder},
    {"vision", read_vision},
    {"speech", read_speech},
    {"embedding", read_embedding},
    {"image_token_id", kInteger<&Config::image_token_id>},
    {"audio_token_id", kInteger<&Config::audio_token_id>},
    {"prompt_templates", kUnusedObject},
    // These belong to models or inputs that we do not take.
    {"sep_token_id", kUnusedInteger},
    {"decoder_start_token_id", kUnusedInteger},
    {"video_token_id", kUnusedInteger},
    {"vision_start_token_id", kUnusedInteger},
    {"boa_token_id", kUnusedInteger},
    {"encoder_decoder_init", kUnusedObject},
    {"mtp", kUnusedObject},
    {"joiner", kUnusedObject},
    {"vad", kUnusedObject},
};

template <class Options>
void read_option(Options& options, std::string_view name, const JsonValue& value) {
  const double number = value.is_boolean() ? 0 : value.number();
  try {
    if (value.is_boolean()) return options.set_bool(name, value.boolean());
    options.set_number(name, number);
  } catch (const Error& error) {
    fail("{}, but {}", value.describe(), error.what());
  }
}

template <auto Field>
void read_options(Config& config, const JsonValue& object, Origin origin) {
  for (const auto& [name, value] : object.members()) {
    if ((config.*Field).has_option(name)) {
      read_option(config.*Field, name, value);
    } else {
      report_unknown(value, origin);
    }
  }
}

void read_memory_share(EngineConfig& engine, const JsonValue& value, Origin) {
  if (value.number() <= 0 || value.number() > 1) value.reject("above 0, and at most 1");
  engine.memory_share = value.number();
}

constexpr Key<EngineConfig> kStaticBatchingKeys[] = {
    {"max_batch_size", kCount<&EngineConfig::max_batch_size, 1>},
};

constexpr Key<EngineConfig> kDynamicBatchingKeys[] = {
    {"max_batch_size", kCount<&EngineConfig::max_batch_size, 1>},
    {"max_scheduled_tokens", kCount<&EngineConfig::max_scheduled_tokens>},
    {"num_blocks", kCount<&EngineConfig::num_blocks>},
    {"block_size", kCount<&EngineConfig::block_size, 1>},
    {"gpu_utilization_factor", read_memory_share},
    {"prefix_caching", kStore<&EngineConfig::prefix_caching, &JsonValue::boolean>},
};

constexpr Key<EngineConfig> kEngineKeys[] = {
    {"static_batching", kMembers<kStaticBatchingKeys>},
    {"dynamic_batching", kMembers<kDynamicBatchingKeys>},
};

void read_engine(Config& config, const JsonValue& object, Origin origin) {
  kMembers<kEngineKeys>(config.engine, object, origin);
}

constexpr Key<Config> kRootKeys[] = {
    {"model", kMembers<kModelKeys>},
    {"search", read_options<&Config::search>},
    {"speculative", read_options<&Config::speculative>},
    {"engine", read_engine},
};

void confine(GraphConfig& graph, const std::filesystem::path& folder, Origin origin) {
  path_inside(folder, graph.filename);
  // An overlay is the program's own, so it may load and write what it likes.
  if (origin == Origin::kFile) restrain_folder_options(graph, folder);
}

void confine(MediaConfig& media, const std::filesystem::path& folder, Origin origin) {
  confine(static_cast<GraphConfig&>(media), folder, origin);
  path_inside(folder, media.config_filename);
  path_inside(folder, media.adapter_filename);
}

void merge(Config& config, const JsonValue& root, Origin origin) {
  for (const auto& [name, value] : root.members()) {
    if (read_member(config, kRootKeys, name, value, origin)) continue;
    // GenAI lets a top-level scalar pass, such as a "comment", even in an overlay.
    report_unknown(value, value.is_object() || value.is_array() ? origin : Origin::kFile);
  }
  if (config.search.max_length == 0) config.search.max_length = config.context_length;
  path_inside(config.folder, config.tokenizer_dir);
  confine(config.decoder, config.folder, origin);
  const auto confine_any = [&](auto&... graphs) {
    ((graphs ? confine(*graphs, config.folder, origin) : void()), ...);
  };
  confine_any(config.draft, config.encoder, config.vision, config.speech, config.embedding);
}

}  // namespace

Config read_genai_config(const std::filesystem::path& file) {
  Config config;
  config.folder = file.parent_path();
  add_default_names(config.decoder, kDecoderRoles);
  const JsonValue root = JsonValue::from_file(file);
  merge(config, root, Origin::kFile);
  for (const char* required : {"type", "context_length"}) root.at("model").at(required);
  if (config.eos_token_ids.empty()) config.eos_token_ids = {config.pad_token_id};
  return config;
}

void overlay_config(Config& config, std::string_view json) {
  Config changed = config;
  merge(changed, JsonValue::from_text(json, "the overlay"), Origin::kOverlay);
  config = std::move(changed);
}

}  // namespace tokenmill
