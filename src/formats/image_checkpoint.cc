#include "formats/image_checkpoint.h"

#include <cmath>
#include <string>

#include "base/error.h"
#include "formats/checkpoint_families.h"
#include "formats/checkpoint_parts.h"

namespace tokenmill {
namespace {

// Those of transformers' config classes.
constexpr std::string_view kDefaults = R"({"image_token_id": 128257, "scale_factor": 2,
    "hidden_size": 1152, "intermediate_size": 3072, "num_hidden_layers": 12,
    "num_attention_heads": 16, "image_size": 224, "patch_size": 32,
    "hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6})";

// Published encoders have up to 32 patches a side. A tile's time grows as the fourth power.
constexpr size_t kMaxSide = 128;

class EncoderReader {
 public:
  EncoderReader(const Config& config, CheckpointWeights weights)
      : config_(config),
        weights_(weights),
        root_(JsonValue::from_file(config.folder / "config.json")),
        defaults_(JsonValue::from_text(kDefaults, root_.source())),
        vision_(root_.find("vision_config").value_or(defaults_)),
        tensors_(Safetensors::of_checkpoint(config.folder)) {}

  ImageEncoder read() {
    const auto text_type = root_.at("text_config").find("model_type");
    if (text_type && text_type->text() != "llama") {
      throw Unsupported(text_type->describe() + ", and only llama is supported there");
    }
    ImageEncoder encoder;
    read_sizes(encoder);
    const size_t width = encoder.body.shape.hidden_size;
    const size_t patch = encoder.patch_size;
    const std::string embeddings = "model.vision_model.embeddings.";
    encoder.patches = {tensors_.take(embeddings + "patch_embedding.weight",
                                     {width, ImageEncoder::kChannels, patch, patch}),
                       tensors_.take_vector(embeddings + "patch_embedding.bias", width)};
    encoder.positions = tensors_.take_matrix(embeddings + "position_embedding.weight",
                                             encoder.side * encoder.side, width);
    read_body(encoder.body);
    encoder.connector = take_linear(tensors_, "model.connector.modality_projection.proj",
                                    config_.decoder.hidden_size,
                                    encoder.merged_side * encoder.merged_side * width, false);
    encoder.connector.weight = in_form(weights_, encoder.connector.weight);
    for (const std::string& name : tensors_.remaining()) {
      if (is_for_images(name)) refuse_unused(config_.folder, name);
    }
    return encoder;
  }

 private:
  JsonValue at(const JsonValue& section, std::string_view key) const {
    return section.find(key).value_or(defaults_.at(key));
  }
  size_t size(std::string_view key) const { return at(vision_, key).integer_from(1); }

  void read_sizes(ImageEncoder& encoder) const {
    encoder.patch_size = size("patch_size");
    encoder.side = size("image_size") / encoder.patch_size;
    if (encoder.side == 0 || encoder.side > kMaxSide) {
      at(vision_, "image_size").reject(formatted("1 to {} times patch_size", kMaxSide));
    }
    const JsonValue factor = at(root_, "scale_factor");
    encoder.merged_side = factor.integer_from(1);
    if (encoder.side % encoder.merged_side != 0) {
      factor.reject(formatted("a divisor of the {} patches on a tile's side", encoder.side));
    }
    const JsonValue token = at(root_, "image_token_id");
    encoder.token = token.integer_from(0);
    if (encoder.token >= config_.vocab_size) token.reject("a token of the vocabulary");

    const size_t width = size("hidden_size");
    const size_t heads = size("num_attention_heads");
    if (width % heads != 0) at(vision_, "num_attention_heads").reject("a divisor of hidden_size");
    encoder.body.shape = {.hidden_size = width,
                          .feed_forward_size = size("intermediate_size"),
                          .heads = heads,
                          .kv_heads = heads,
                          .head_size = width / heads,
                          .gated = false};
  }

  void read_body(Encoder& body) {
    const size_t width = body.shape.hidden_size;
    const size_t inner = body.shape.feed_forward_size;
    const auto norm = [&](const std::string& name) {
      return take_layer_norm(tensors_, name, width, positive_float(at(vision_, "layer_norm_eps")));
    };
    body.attention_scale = 1 / std::sqrt(static_cast<float>(body.shape.head_size));
    body.activation = activation_named(at(vision_, "hidden_act"));
    for (size_t index = 0; index < size("num_hidden_layers"); ++index) {
      const std::string prefix = formatted("model.vision_model.encoder.layers.{}.", index);
      const auto attention = [&](const char* name) {
        return take_linear(tensors_, prefix + "self_attn." + name, width, width);
      };
      Layer& layer = body.layers.emplace_back();
      layer.rotary.reset();
      layer.attention_norm = norm(prefix + "layer_norm1");
      layer.qkv = stack({attention("q_proj"), attention("k_proj"), attention("v_proj")});
      layer.attention_output = attention("out_proj");
      layer.feed_forward_norm = norm(prefix + "layer_norm2");
      layer.gate_up = take_linear(tensors_, prefix + "mlp.fc1", inner, width);
      layer.down = take_linear(tensors_, prefix + "mlp.fc2", width, inner);
      for (Linear* linear : {&layer.qkv, &layer.attention_output, &layer.gate_up, &layer.down}) {
        linear->weight = in_form(weights_, linear->weight);
      }
    }
    body.final_norm = norm("model.vision_model.post_layernorm");
    validate(body);
  }

  const Config& config_;
  CheckpointWeights weights_;
  JsonValue root_;
  JsonValue defaults_;
  JsonValue vision_;
  Safetensors tensors_;
};

}  // namespace

std::optional<ImageEncoder> read_image_encoder(const Config& config, CheckpointWeights weights) {
  if (config.format != ModelFormat::kCheckpoint || !is_smolvlm(config.type)) return std::nullopt;
  // An encoder is bound by arithmetic, so 4 bits would cost accuracy and gain no speed.
  if (weights == CheckpointWeights::kInt4) weights = CheckpointWeights::kInt8;
  return EncoderReader(config, weights).read();
}

}  // namespace tokenmill
