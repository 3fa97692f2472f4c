#include "formats/checkpoint_families.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "base/error.h"

namespace tokenmill {
namespace {

constexpr Family llama(std::string_view model_type, std::string_view architecture) {
  return {.model_type = model_type,
          .architecture = architecture,
          .keys = R"({"vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008,
              "num_hidden_layers": 32, "num_attention_heads": 32, "max_position_embeddings": 2048,
              "hidden_act": "silu", "rms_norm_eps": 1e-6, "rope_theta": 1e4,
              "attention_bias": false, "mlp_bias": false})"};
}

constexpr Family gemma3(std::string_view model_type, std::string_view architecture) {
  return {.model_type = model_type,
          .architecture = architecture,
          .keys = R"({"model_type": "gemma3_text", "vocab_size": 262208, "hidden_size": 2304,
              "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8,
              "num_key_value_heads": 4, "head_dim": 256, "max_position_embeddings": 131072,
              "hidden_activation": "gelu_pytorch_tanh", "rms_norm_eps": 1e-6,
              "tie_word_embeddings": true, "attention_bias": false, "query_pre_attn_scalar": 256,
              "final_logit_softcapping": null, "rope_theta": 1e6, "rope_local_base_freq": 1e4,
              "sliding_window": 4096, "sliding_window_pattern": 6, "layer_types": null})",
          .layout = LayerLayout::kSandwich,
          .norm = NormKind::kOffsetRms,
          .head_norms = true,
          .scaled_embedding = true};
}

constexpr Family kFamilies[] = {
    llama("llama", "LlamaForCausalLM"),
    llama("idefics3", "Idefics3ForConditionalGeneration"),
    llama("smolvlm", "SmolVLMForConditionalGeneration"),
    {.model_type = "mistral",
     .architecture = "MistralForCausalLM",
     .keys = R"({"vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336,
         "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8,
         "max_position_embeddings": 131072, "hidden_act": "silu", "rms_norm_eps": 1e-6,
         "rope_theta": 1e4, "sliding_window": 4096, "layer_types": null})"},
    {.model_type = "phi",
     .architecture = "PhiForCausalLM",
     .keys = R"({"vocab_size": 51200, "hidden_size": 2048, "intermediate_size": 8192,
         "num_hidden_layers": 24, "num_attention_heads": 32, "max_position_embeddings": 2048,
         "hidden_act": "gelu_new", "layer_norm_eps": 1e-5, "rope_theta": 1e4,
         "partial_rotary_factor": 0.5, "qk_layernorm": false})",
     .layout = LayerLayout::kParallel,
     .norm = NormKind::kLayer},
    {.model_type = "phi3",
     .architecture = "Phi3ForCausalLM",
     .keys = R"({"vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192,
         "num_hidden_layers": 32, "num_attention_heads": 32, "max_position_embeddings": 4096,
         "hidden_act": "silu", "rms_norm_eps": 1e-5, "rope_theta": 1e4,
         "partial_rotary_factor": 1, "original_max_position_embeddings": 4096,
         "sliding_window": null})",
     .layout = LayerLayout::kFused},
    {.model_type = "qwen2",
     .architecture = "Qwen2ForCausalLM",
     .keys = R"({"vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016,
         "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 32,
         "max_position_embeddings": 32768, "hidden_act": "silu", "rms_norm_eps": 1e-6,
         "rope_theta": 1e4, "use_sliding_window": false, "sliding_window": 4096,
         "max_window_layers": 28, "layer_types": null})",
     .qkv_bias = true},
    {.model_type = "qwen3",
     .architecture = "Qwen3ForCausalLM",
     .keys = R"({"vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016,
         "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 32,
         "head_dim": 128, "max_position_embeddings": 32768, "hidden_act": "silu",
         "rms_norm_eps": 1e-6, "rope_theta": 1e4, "attention_bias": false,
         "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28,
         "layer_types": null})",
     .head_norms = true},
    {.model_type = "gemma",
     .architecture = "GemmaForCausalLM",
     .keys = R"({"vocab_size": 256000, "hidden_size": 3072, "intermediate_size": 24576,
         "num_hidden_layers": 28, "num_attention_heads": 16, "num_key_value_heads": 16,
         "head_dim": 256, "max_position_embeddings": 8192, "hidden_act": "gelu_pytorch_tanh",
         "rms_norm_eps": 1e-6, "rope_theta": 1e4, "tie_word_embeddings": true,
         "attention_bias": false})",
     .norm = NormKind::kOffsetRms,
     .scaled_embedding = true,
     .gelu_means_tanh = true},
    {.model_type = "gemma2",
     .architecture = "Gemma2ForCausalLM",
     .keys = R"({"vocab_size": 256000, "hidden_size": 2304, "intermediate_size": 9216,
         "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4,
         "head_dim": 256, "max_position_embeddings": 8192,
         "hidden_activation": "gelu_pytorch_tanh", "rms_norm_eps": 1e-6, "rope_theta": 1e4,
         "tie_word_embeddings": true, "attention_bias": false, "query_pre_attn_scalar": 256,
         "attn_logit_softcapping": 50, "final_logit_softcapping": 30,
         "sliding_window": 4096, "sliding_window_pattern": 2, "layer_types": null})",
     .layout = LayerLayout::kSandwich,
     .norm = NormKind::kOffsetRms,
     .scaled_embedding = true},
    gemma3("gemma3_text", "Gemma3ForCausalLM"),
    gemma3("gemma3", "Gemma3ForConditionalGeneration"),
    {.model_type = "granite",
     .architecture = "GraniteForCausalLM",
     .keys = R"({"vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008,
         "num_hidden_layers": 32, "num_attention_heads": 32, "max_position_embeddings": 2048,
         "hidden_act": "silu", "rms_norm_eps": 1e-6, "rope_theta": 1e4,
         "attention_bias": false, "mlp_bias": false, "embedding_multiplier": 1,
         "attention_multiplier": 1, "residual_multiplier": 1, "logits_scaling": 1})"},
    {.model_type = "smollm3",
     .architecture = "SmolLM3ForCausalLM",
     .keys = R"({"vocab_size": 128256, "hidden_size": 2048, "intermediate_size": 11008,
         "num_hidden_layers": 36, "num_attention_heads": 16, "num_key_value_heads": 4,
         "max_position_embeddings": 32768, "hidden_act": "silu", "rms_norm_eps": 1e-6,
         "rope_theta": 2e6, "tie_word_embeddings": true, "attention_bias": false,
         "mlp_bias": false, "no_rope_layers": null, "no_rope_layer_interval": 4,
         "use_sliding_window": false, "sliding_window": null, "layer_types": null})"},
    {.model_type = "olmo",
     .architecture = "OlmoForCausalLM",
     .keys = R"({"vocab_size": 50304, "hidden_size": 4096, "intermediate_size": 11008,
         "num_hidden_layers": 32, "num_attention_heads": 32, "max_position_embeddings": 2048,
         "hidden_act": "silu", "layer_norm_eps": 1e-5, "rope_theta": 1e4,
         "attention_bias": false, "clip_qkv": null})",
     .norm = NormKind::kBareLayer},
    // It has a reader of its own.
    {.model_type = "whisper",
     .architecture = "WhisperForConditionalGeneration",
     .keys = R"({"vocab_size": 51865, "d_model": 384, "num_mel_bins": 80, "encoder_layers": 4,
         "encoder_attention_heads": 6, "encoder_ffn_dim": 1536, "max_source_positions": 1500,
         "decoder_layers": 4, "decoder_attention_heads": 6, "decoder_ffn_dim": 1536,
         "max_target_positions": 448, "activation_function": "gelu",
         "tie_word_embeddings": true})"},
};

const Family* family_of(const JsonValue& root) {
  const auto* family =
      std::ranges::find(kFamilies, root.at("model_type").text(), &Family::model_type);
  return family == std::end(kFamilies) ? nullptr : family;
}

}  // namespace

CheckpointSettings::CheckpointSettings(const std::filesystem::path& file)
    : root_(JsonValue::from_file(file)),
      text_(root_),
      family_(family_of(root_)),
      defaults_(JsonValue::from_text(family_ ? family_->keys : "{}", file.string())) {
  if (family_ && family_->architecture.ends_with("ForConditionalGeneration")) {
    text_ = root_.find("text_config").value_or(root_);
  }
}

const Family& CheckpointSettings::family() const {
  const auto listed = root_.find("architectures");
  const std::vector<JsonValue> names = listed ? listed->elements() : std::vector<JsonValue>();
  if (family_ && (names.empty() || names[0].text() == family_->architecture)) return *family_;
  std::string known;
  for (const Family& family : kFamilies) {
    known +=
        formatted("{}{} ({})", known.empty() ? "" : ", ", family.architecture, family.model_type);
  }
  const JsonValue type = root_.at("model_type");
  throw Unsupported(formatted(
      "{}; the checkpoints that open directly are {}. Others run on ONNX Runtime, once GenAI's "
      "model builder has exported them",
      names.empty() ? type.describe() : formatted("{} ({})", names[0].describe(), type.text()),
      known));
}

std::optional<JsonValue> CheckpointSettings::find(std::string_view key) const {
  return (text_.has_key(key) ? text_ : defaults_).find(key);
}

JsonValue CheckpointSettings::at(std::string_view key) const {
  const auto value = find(key);
  return value ? *value : text_.at(key);
}

std::optional<JsonValue> CheckpointSettings::feature(std::string_view key) const {
  return defaults_.has_key(key) ? find(key) : std::nullopt;
}

bool CheckpointSettings::has_feature_on(std::string_view key) const {
  const auto value = feature(key);
  return value && value->boolean();
}

bool is_for_images(std::string_view tensor) {
  return tensor.find("vision_tower.") != tensor.npos ||
         tensor.find("multi_modal_projector.") != tensor.npos ||
         tensor.starts_with("model.vision_model.") || tensor.starts_with("model.connector.");
}

float positive_float(const JsonValue& value) {
  const auto number = static_cast<float>(value.number());
  if (number <= 0 || !std::isnormal(number)) value.reject("a positive number that a float holds");
  return number;
}

}  // namespace tokenmill
