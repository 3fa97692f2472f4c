#include "formats/whisper_checkpoint.h"

#include <cmath>
#include <string>
#include <utility>

#include "base/error.h"
#include "formats/checkpoint_families.h"
#include "formats/checkpoint_parts.h"

namespace tokenmill {
namespace {

constexpr float kEpsilon = 1e-5F;  // PyTorch's default, which no key changes

class WhisperReader {
 public:
  WhisperReader(const Config& config, const CheckpointSettings& settings, CheckpointWeights weights)
      : config_(config),
        settings_(settings),
        tensors_(Safetensors::of_checkpoint(config.folder)),
        weights_(weights),
        encoder_weights_(weights == CheckpointWeights::kInt4 ? CheckpointWeights::kInt8 : weights),
        width_(config.decoder.hidden_size),
        activation_(activation_named(settings.at("activation_function"))) {}

  SpeechModel read() {
    SpeechModel model;
    read_encoder(model.encoder);
    read_decoder(model.decoder, model.encoder.keys_and_values);
    for (const std::string& name : tensors_.remaining()) refuse_unused(config_.folder, name);
    return model;
  }

 private:
  size_t size(std::string_view key) const { return settings_.at(key).integer_from(1); }

  Shape shape(size_t heads, std::string_view feed_forward_key) const {
    if (heads == 0 || width_ % heads != 0) {
      fail("{} heads cannot share a d_model of {} evenly", heads, width_);
    }
    return {.hidden_size = width_,
            .feed_forward_size = size(feed_forward_key),
            .heads = heads,
            .kv_heads = heads,
            .head_size = width_ / heads,
            .gated = false};
  }

  static float scale_of(const Shape& shape) {
    return 1 / std::sqrt(static_cast<float>(shape.head_size));
  }

  void read_encoder(SpeechEncoder& encoder) {
    // The mels are few, so leaving them exact costs little.
    encoder.first_convolution = convolution("model.encoder.conv1", size("num_mel_bins"));
    encoder.second_convolution =
        rounded(convolution("model.encoder.conv2", width_), encoder_weights_);
    encoder.positions = tensors_.take_matrix("model.encoder.embed_positions.weight",
                                             size("max_source_positions"), width_);
    Encoder& body = encoder.body;
    body.shape = shape(size("encoder_attention_heads"), "encoder_ffn_dim");
    body.attention_scale = scale_of(body.shape);
    body.activation = activation_;
    for (size_t index = 0; index < size("encoder_layers"); ++index) {
      body.layers.push_back(
          layer(formatted("model.encoder.layers.{}.", index), body.shape, encoder_weights_));
    }
    body.final_norm = norm("model.encoder.layer_norm");
  }

  // transformers has a key scale_embedding, and does not obey it.
  void read_decoder(Transformer& decoder, std::vector<Linear>& keys_and_values) {
    decoder.shape = shape(config_.decoder.num_attention_heads, "decoder_ffn_dim");
    decoder.shape.vocab_size = config_.vocab_size;
    decoder.attention_scale = scale_of(decoder.shape);
    decoder.activation = activation_;
    const auto table = [&](const std::string& name) {
      return tensors_.take_matrix(name, decoder.shape.vocab_size, width_);
    };
    decoder.embedding = table("model.decoder.embed_tokens.weight");
    const bool tied =
        settings_.has_feature_on("tie_word_embeddings") && !tensors_.contains("proj_out.weight");
    decoder.head = rounded({tied ? decoder.embedding : table("proj_out.weight"), {}}, weights_);
    decoder.positions = tensors_.take_matrix("model.decoder.embed_positions.weight",
                                             size("max_target_positions"), width_);
    for (int32_t index = 0; index < config_.decoder.num_hidden_layers; ++index) {
      const std::string prefix = formatted("model.decoder.layers.{}.", index);
      const std::string cross = prefix + "encoder_attn";
      decoder.layers.emplace_back(layer(prefix, decoder.shape, weights_)).cross_attention = {
          norm(cross + "_layer_norm"), rounded(square(cross + ".q_proj"), weights_),
          rounded(square(cross + ".out_proj"), weights_)};
      keys_and_values.push_back(rounded(
          stack({square(cross + ".k_proj", false), square(cross + ".v_proj")}), encoder_weights_));
    }
    decoder.final_norm = norm("model.decoder.layer_norm");
  }

  Layer layer(const std::string& prefix, const Shape& shape, CheckpointWeights weights) {
    const std::string own = prefix + "self_attn";
    Layer layer;
    layer.attention_norm = norm(own + "_layer_norm");
    layer.qkv =
        stack({square(own + ".q_proj"), square(own + ".k_proj", false), square(own + ".v_proj")});
    layer.rotary.reset();
    layer.attention_output = square(own + ".out_proj");
    layer.feed_forward_norm = norm(prefix + "final_layer_norm");
    layer.gate_up = take_linear(tensors_, prefix + "fc1", shape.feed_forward_size, width_);
    layer.down = take_linear(tensors_, prefix + "fc2", width_, shape.feed_forward_size);
    for (Linear* linear : {&layer.qkv, &layer.attention_output, &layer.gate_up, &layer.down}) {
      linear->weight = in_form(weights, linear->weight);
    }
    return layer;
  }

  Linear convolution(const std::string& name, size_t channels) {
    return {in_frame_order(*tensors_.take(name + ".weight", {width_, channels, kConvolvedFrames})),
            tensors_.take_vector(name + ".bias", width_)};
  }

  Linear square(const std::string& name, bool biased = true) {
    return take_linear(tensors_, name, width_, width_, biased);
  }

  Norm norm(const std::string& name) { return take_layer_norm(tensors_, name, width_, kEpsilon); }

  static Linear rounded(Linear linear, CheckpointWeights weights) {
    return {in_form(weights, std::move(linear.weight)), std::move(linear.bias)};
  }

  const Config& config_;
  const CheckpointSettings& settings_;
  Safetensors tensors_;
  CheckpointWeights weights_;
  // Arithmetic bounds the encoder, so 4 bits would make it no faster, and they would be over half
  // of the model's loss.
  CheckpointWeights encoder_weights_;
  size_t width_;
  Activation activation_;
};

}  // namespace

SpeechModel read_whisper_checkpoint(const Config& config, CheckpointWeights weights) {
  const CheckpointSettings settings(config.folder / "config.json");
  settings.family();  // it refuses Whisper's classifier, and its decoder alone
  check_unquantised(settings.root());
  SpeechModel model = WhisperReader(config, settings, weights).read();
  validate(model);
  return model;
}

}  // namespace tokenmill
