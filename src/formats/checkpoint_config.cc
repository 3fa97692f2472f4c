#include "formats/checkpoint_config.h"

#include <algorithm>

#include "formats/checkpoint_families.h"
#include "formats/folder.h"
#include "formats/genai_names.h"
#include "formats/json_value.h"
#include "formats/token_roles.h"

namespace tokenmill {
namespace {

constexpr int32_t kDefaultContextLength = 2048;  // for a family that we lack

void read_sizes(Config& config, const CheckpointSettings& settings) {
  const auto size = [&](std::string_view key, int32_t fallback = 0) {
    const auto value = settings.find(key);
    return value ? value->integer_from(1) : fallback;
  };
  config.vocab_size = size("vocab_size");
  const bool whisper = config.type == "whisper";
  config.context_length =
      size(whisper ? "max_target_positions" : "max_position_embeddings", kDefaultContextLength);
  DecoderConfig& decoder = config.decoder;
  decoder.hidden_size = size(whisper ? "d_model" : "hidden_size");
  decoder.num_hidden_layers = size(whisper ? "decoder_layers" : "num_hidden_layers");
  const int32_t heads = decoder.num_attention_heads =
      size(whisper ? "decoder_attention_heads" : "num_attention_heads");
  decoder.num_key_value_heads = size("num_key_value_heads", heads);
  decoder.head_size = size("head_dim", heads == 0 ? 0 : decoder.hidden_size / heads);
}

void name_whisper_caches(DecoderConfig& decoder) {
  decoder.inputs["past_key_names"] = "past_key_self_%d";
  decoder.inputs["past_value_names"] = "past_value_self_%d";
  decoder.outputs["present_key_names"] = "present_key_self_%d";
  decoder.outputs["present_value_names"] = "present_value_self_%d";
}

// generation_config.json comes first, then config.json, then the tokenizer.
void read_token_ids(Config& config, const CheckpointSettings& settings,
                    const JsonValue& generation) {
  const auto ids = [&](std::string_view key) {
    auto value = generation.find(key);
    if (!value) value = settings.root().find(key);
    if (!value) value = settings.find(key);
    return value ? value->integers() : std::vector<int32_t>();
  };
  const auto first = [](const std::vector<int32_t>& values, int32_t fallback) {
    return values.empty() ? fallback : values[0];
  };
  const TokenRoles tokenizer = read_token_roles(config.folder);
  std::vector<int32_t>& eos = config.eos_token_ids = ids("eos_token_id");
  const int32_t first_eos = first(eos, tokenizer.eos.value_or(0));
  config.bos_token_id = first(ids("bos_token_id"), tokenizer.bos.value_or(1));
  config.pad_token_id = first(ids("pad_token_id"), tokenizer.pad.value_or(first_eos));
  config.bot_token_id = tokenizer.tool_call_begin;
  config.eot_token_id = tokenizer.tool_call_end;
  config.bor_token_id = tokenizer.reasoning_begin;
  config.eor_token_id = tokenizer.reasoning_end;
  // A chat model's turn ends with the tokenizer's EOS, which many a fine-tune's config omits.
  if (tokenizer.eos && std::ranges::find(eos, *tokenizer.eos) == eos.end()) {
    eos.insert(eos.begin(), *tokenizer.eos);
  }
}

// The builder carries over these four options and no others.
SearchOptions read_search(const JsonValue& generation, int32_t context_length) {
  SearchOptions search{.max_length = context_length, .top_p = 1, .past_present_share_buffer = true};
  if (const auto value = generation.find("do_sample")) search.do_sample = value->boolean();
  if (const auto value = generation.find("temperature")) search.temperature = value->number();
  if (const auto value = generation.find("top_k")) search.top_k = value->integer();
  if (const auto value = generation.find("top_p")) search.top_p = value->number();
  return search;
}

}  // namespace

Config read_checkpoint_config(const std::filesystem::path& file) {
  Config config;
  config.folder = file.parent_path();
  config.format = ModelFormat::kCheckpoint;
  config.decoder.inputs = default_names(kInputRoles);
  config.decoder.outputs = default_names(kOutputRoles);
  const CheckpointSettings settings(file);
  const auto generation_file = find_file(config.folder, "generation_config.json");
  const JsonValue generation =
      generation_file ? JsonValue::from_file(*generation_file) : JsonValue::from_text("{}", "");
  // Of a multimodal model whose encoder we lack, the text model alone is opened.
  const std::string type = settings.root().at("model_type").text();
  config.type = is_smolvlm(type) ? type : settings.at("model_type").text();
  if (config.type == "whisper") name_whisper_caches(config.decoder);
  read_sizes(config, settings);
  read_token_ids(config, settings, generation);
  config.search = read_search(generation, config.context_length);
  return config;
}

}  // namespace tokenmill
