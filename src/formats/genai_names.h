#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

// The names that a genai_config.json may use.
namespace tokenmill {

inline constexpr std::string_view kModelTypes[] = {
    // One decoder.
    "decoder", "llama", "mistral", "phi", "phi3", "phi3small", "phimoe", "qwen2", "qwen3", "gemma",
    "gemma2", "granite", "granitemoehybrid", "smollm3", "olmo", "gptoss", "nemotron", "chatglm",
    "ernie4_5", "internlm2", "hunyuandensev1", "gemma3_text", "gemma3_vl_text", "gemma4_text",
    "mistral3_text", "qwen2_5_vl_text", "qwen3_vl_text", "qwen3_5_text", "qwen3_5_moe_text", "gpt2",
    "lfm2", "lfm2_moe",
    // Several graphs.
    "whisper", "phi3v", "gemma3", "qwen2_5_vl", "fara", "qwen3_vl", "qwen3_5", "qwen3_5_moe",
    "mistral3", "videochat_flash_qwen", "lfm2_vl", "phi4mm", "gemma4", "decoder-pipeline",
    "marian-ssru", "nemotron_speech", "parakeet_tdt", "lfm2_audio"};

// What an input or output of a graph is for.
struct GraphRole {
  std::string_view name;
  std::string_view default_name;  // in the graph; empty unless Config always holds the role
};

inline constexpr GraphRole kInputRoles[] = {
    {"input_ids", "input_ids"},
    {"inputs_embeds", "inputs_embeds"},
    {"attention_mask", "attention_mask"},
    {"position_ids", "position_ids"},
    {"past_key_names", "past_key_values.%d.key"},
    {"past_value_names", "past_key_values.%d.value"},
    {"past_names", ""},
    {"cross_past_key_names", ""},
    {"cross_past_value_names", ""},
    {"past_key_scale_names", ""},
    {"past_value_scale_names", ""},
    {"past_conv_names", "past_conv.%d"},
    {"past_recurrent_names", ""},
    {"hidden_states", ""},
    {"encoder_hidden_states", ""},
    {"encoder_attention_mask", ""},
    {"past_sequence_length", ""},
    {"cache_indirection", ""},
    {"seqlens_k", ""},
    {"total_seq_len", ""},
    {"block_table", ""},
    {"block_table_windowed", ""},
    {"cumulative_sequence_lengths", ""},
    {"past_sequence_lengths", ""},
    {"attention_metadata", ""},
    {"logits_indices", ""},
    {"state_update_capture_count", ""},
    {"state_update_active", ""},
};

inline constexpr GraphRole kOutputRoles[] = {
    {"logits", "logits"},
    {"present_key_names", "present.%d.key"},
    {"present_value_names", "present.%d.value"},
    {"present_names", ""},
    {"present_key_scale_names", ""},
    {"present_value_scale_names", ""},
    {"present_conv_names", "present_conv.%d"},
    {"present_recurrent_names", ""},
    {"hidden_states", ""},
    {"output_cross_qk_names", ""},
    {"state_update_conv_value_names", ""},
    {"state_update_recurrent_capsule_names", ""},
};

inline constexpr GraphRole kEncoderInputRoles[] = {
    {"audio_features", "audio_features"},
    {"input_ids", ""},
    {"inputs_embeds", ""},
    {"attention_mask", ""},
    {"position_ids", ""},
};

inline constexpr GraphRole kEncoderOutputRoles[] = {
    {"encoder_hidden_states", "encoder_hidden_states"},
    {"cross_present_key_names", "present_key_cross_%d"},
    {"cross_present_value_names", "present_value_cross_%d"},
    {"encoder_outputs", ""},
};

inline constexpr GraphRole kVisionInputRoles[] = {
    {"pixel_values", "pixel_values"},
    {"image_sizes", "image_sizes"},
    {"image_grid_thw", "image_grid_thw"},
    {"attention_mask", "image_attention_mask"},
};

inline constexpr GraphRole kVisionOutputRoles[] = {
    {"image_features", "image_features"},
    {"visual_features", ""},  // the same, in GenAI 0.4
};

inline constexpr GraphRole kSpeechInputRoles[] = {
    {"audio_embeds", "audio_embeds"},
    {"attention_mask", "audio_attention_mask"},
    {"audio_sizes", "audio_sizes"},
    {"audio_projection_mode", "audio_projection_mode"},
};

inline constexpr GraphRole kSpeechOutputRoles[] = {{"audio_features", "audio_features"}};

inline constexpr GraphRole kEmbeddingInputRoles[] = {
    {"input_ids", "input_ids"},
    {"image_features", "image_features"},
    {"audio_features", "audio_features"},
};

inline constexpr GraphRole kEmbeddingOutputRoles[] = {{"inputs_embeds", "inputs_embeds"}};

inline std::map<std::string, std::string> default_names(std::span<const GraphRole> roles) {
  std::map<std::string, std::string> names;
  for (const GraphRole& role : roles) {
    if (!role.default_name.empty()) names.emplace(role.name, role.default_name);
  }
  return names;
}

}  // namespace tokenmill
