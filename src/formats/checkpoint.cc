#include "formats/checkpoint.h"

#include <cmath>
#include <string>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "formats/checkpoint_families.h"
#include "formats/checkpoint_parts.h"
#include "formats/checkpoint_rotary.h"
#include "formats/safetensors.h"

namespace tokenmill {
namespace {

// Where a checkpoint keeps its text model, which a multimodal one has in one of several places.
struct Prefixes {
  std::string body;
  std::string head;
};

Prefixes find_prefixes(const Safetensors& tensors) {
  if (tensors.contains("language_model.model.norm.weight")) {
    return {"language_model.model.", "language_model.lm_head"};
  }
  if (tensors.contains("model.text_model.norm.weight")) return {"model.text_model.", "lm_head"};
  const bool nested = tensors.contains("model.language_model.norm.weight");
  return {nested ? "model.language_model." : "model.", "lm_head"};
}

// Refuses the keys that change the forward pass in a way that Transformer does not describe.
void check_restrictions(const CheckpointSettings& settings, const Config& config) {
  const auto refuse = [](const JsonValue& value, std::string_view remedy) {
    throw Unsupported(formatted("{}, which is not supported: {}", value.describe(), remedy));
  };
  check_unquantised(settings.root());
  if (const auto value = settings.find("is_causal"); value && !value->boolean()) {
    refuse(*value, "attention must be causal");
  }
  if (const auto value = settings.find("use_bidirectional_attention"); value && value->boolean()) {
    refuse(*value, "attention must be causal");
  }
  if (const auto value = settings.find("per_layer_config"); value && !value->members().empty()) {
    refuse(*value, "all layers must be alike");
  }
  // In a family without windows, transformers' cache obeys this key and its attention does not.
  if (const auto value = settings.find("sliding_window");
      value && !settings.feature("sliding_window") && value->integer() < config.context_length) {
    refuse(*value, "overlay a model.context_length that fits in the window");
  }
}

// Where `config` has a size, it counts, since an overlay may have changed it.
Shape read_shape(const CheckpointSettings& settings, const Config& config) {
  const bool gated = settings.family().layout != LayerLayout::kParallel;
  for (const char* key :
       {"vocab_size", "hidden_size", "num_attention_heads", "num_hidden_layers"}) {
    settings.at(key);
  }
  const auto size = [](int32_t value) { return static_cast<size_t>(value); };
  return {.vocab_size = size(config.vocab_size),
          .hidden_size = size(config.decoder.hidden_size),
          .feed_forward_size = size(settings.at("intermediate_size").integer_from(1)),
          .heads = size(config.decoder.num_attention_heads),
          .kv_heads = size(config.decoder.num_key_value_heads),
          .head_size = size(config.decoder.head_size),
          .gated = gated};
}

// The value of whichever of two keys the family has.
JsonValue either(const CheckpointSettings& settings, std::string_view key, std::string_view other) {
  const auto value = settings.feature(other);
  return value ? *value : settings.at(key);
}

Activation read_activation(const CheckpointSettings& settings) {
  const JsonValue name = either(settings, "hidden_act", "hidden_activation");
  if (name.text() == "gelu" && settings.family().gelu_means_tanh) return Activation::kTanhGelu;
  return activation_named(name);
}

void read_scales(const CheckpointSettings& settings, Transformer& model) {
  const auto number = [&](std::string_view key, double fallback) {
    const auto value = settings.feature(key);
    return value ? positive_float(*value) : static_cast<float>(fallback);
  };
  const Shape& shape = model.shape;
  model.embedding_scale =
      number("embedding_multiplier",
             settings.family().scaled_embedding ? std::sqrt(shape.hidden_size) : 1);
  model.qkv_limit = number("clip_qkv", 0);
  const double width = number("query_pre_attn_scalar", static_cast<double>(shape.head_size));
  model.attention_scale = number("attention_multiplier", 1 / std::sqrt(width));
  model.attention_cap = number("attn_logit_softcapping", 0);
  model.block_scale = number("residual_multiplier", 1);
  model.logit_scale = 1 / number("logits_scaling", 1);
  model.logit_cap = number("final_logit_softcapping", 0);
}

// Which layers turn their queries and keys, and which see only a window.
class LayerPattern {
 public:
  LayerPattern(const CheckpointSettings& settings, const Config& config)
      : settings_(settings),
        context_length_(config.context_length),
        turning_(list("no_rope_layers", config)),
        types_(list("layer_types", config)) {}

  void apply(int32_t index, Layer& layer) const {
    const bool slides = this->slides(index);
    if (!turns(index)) layer.rotary.reset();
    if (slides && settings_.feature("rope_local_base_freq")) layer.rotary = 1;
    const auto window = settings_.feature("sliding_window");
    const auto wanted = settings_.feature("use_sliding_window");
    if (!slides || !window || (wanted && !wanted->boolean())) return;
    if (window->integer_from(1) < context_length_) layer.window = window->integer();
  }

 private:
  std::vector<JsonValue> list(std::string_view key, const Config& config) const {
    const auto value = settings_.feature(key);
    if (!value) return {};
    std::vector<JsonValue> elements = value->elements();
    if (std::cmp_less(elements.size(), config.decoder.num_hidden_layers)) {
      value->reject(
          formatted("a list of {}, one for each layer", config.decoder.num_hidden_layers));
    }
    return elements;
  }

  // Despite its name, no_rope_layers has a 1 for each layer that turns.
  bool turns(int32_t index) const {
    if (!turning_.empty()) return turning_[index].integer() != 0;
    const auto interval = settings_.feature("no_rope_layer_interval");
    return !interval || (index + 1) % interval->integer_from(1) != 0;
  }

  // Transformers 5 lists the layers' types. Before that, each family had a rule.
  bool slides(int32_t index) const {
    if (!types_.empty()) {
      const JsonValue& type = types_[index];
      if (type.text() == "sliding_attention") return true;
      if (type.text() == "full_attention") return false;
      throw Unsupported(type.describe() + "; a layer must be full_attention or sliding_attention");
    }
    if (const auto first = settings_.feature("max_window_layers")) return index >= first->integer();
    if (const auto period = settings_.feature("sliding_window_pattern")) {
      return (index + 1) % period->integer_from(1) != 0;
    }
    return !settings_.feature("no_rope_layer_interval") || !turns(index);
  }

  const CheckpointSettings& settings_;
  int32_t context_length_;
  std::vector<JsonValue> turning_;
  std::vector<JsonValue> types_;
};

// Turns a checkpoint's tensors into the parts of a Transformer.
class PartReader {
 public:
  PartReader(const Config& config, const CheckpointSettings& settings, const Shape& shape,
             CheckpointWeights weights)
      : settings_(settings),
        family_(settings.family()),
        tensors_(Safetensors::of_checkpoint(config.folder)),
        prefixes_(find_prefixes(tensors_)),
        shape_(shape),
        weights_(weights),
        epsilon_(either(settings, "rms_norm_eps", "layer_norm_eps").number()) {}

  Layer layer(int32_t index) {
    const std::string prefix = formatted("{}layers.{}.", prefixes_.body, index);
    const auto wide_norm = [&](const char* name) {
      return norm(prefix + name, shape_.hidden_size);
    };
    Layer layer;
    layer.attention_norm = wide_norm("input_layernorm");
    read_attention(prefix + "self_attn.", layer);
    if (family_.layout == LayerLayout::kSandwich) {
      layer.attention_output_norm = wide_norm("post_attention_layernorm");
      layer.feed_forward_norm = wide_norm("pre_feedforward_layernorm");
      layer.feed_forward_output_norm = wide_norm("post_feedforward_layernorm");
    } else if (!parallel()) {
      layer.feed_forward_norm = wide_norm("post_attention_layernorm");
    }
    read_feed_forward(prefix + "mlp.", layer);
    for (Linear* linear : {&layer.qkv, &layer.attention_output, &layer.gate_up, &layer.down}) {
      linear->weight = in_form(weights_, linear->weight);
    }
    return layer;
  }

  Norm final_norm() {
    return norm(prefixes_.body + (parallel() ? "final_layernorm" : "norm"), shape_.hidden_size);
  }

  // As in transformers, a tied pair may be stored under either name, and if both are stored then
  // each is used.
  std::pair<MatrixPtr, Linear> embedding_and_head() {
    const auto take = [&](const std::string& name, bool optional) -> MatrixPtr {
      if (optional && !tensors_.contains(name)) return nullptr;
      return tensors_.take_matrix(name, shape_.vocab_size, shape_.hidden_size);
    };
    const auto tying = settings_.find("tie_word_embeddings");
    const bool tied = tying && tying->boolean();
    const MatrixPtr stored = take(prefixes_.head + ".weight", tied);
    const MatrixPtr embedding = take(prefixes_.body + "embed_tokens.weight", tied && stored);
    Linear head{in_form(weights_, stored ? stored : embedding), {}};
    if (parallel()) head.bias = tensors_.take_vector(prefixes_.head + ".bias", shape_.vocab_size);
    return {embedding ? embedding : stored, std::move(head)};
  }

  void check_all_used(const std::filesystem::path& folder) const {
    for (const std::string& name : tensors_.remaining()) {
      if (name.ends_with(".rotary_emb.inv_freq")) continue;  // old files store what we compute
      if (is_for_images(name)) continue;
      refuse_unused(folder, name);
    }
  }

 private:
  bool parallel() const { return family_.layout == LayerLayout::kParallel; }

  void read_attention(const std::string& prefix, Layer& layer) {
    const size_t queries = shape_.heads * shape_.head_size;
    const size_t keys = shape_.kv_heads * shape_.head_size;
    const bool biased = parallel() || settings_.has_feature_on("attention_bias");
    const auto input = [&](const char* name, size_t rows) {
      return linear(prefix + name, rows, shape_.hidden_size, biased || family_.qkv_bias);
    };
    if (family_.layout == LayerLayout::kFused) {
      layer.qkv = input("qkv_proj", queries + 2 * keys);
    } else {
      layer.qkv = stack({input("q_proj", queries), input("k_proj", keys), input("v_proj", keys)});
    }
    if (family_.head_norms || settings_.has_feature_on("qk_layernorm")) {
      const std::string suffix = family_.head_norms ? "_norm" : "_layernorm";
      layer.query_norm = norm(prefix + "q" + suffix, shape_.head_size);
      layer.key_norm = norm(prefix + "k" + suffix, shape_.head_size);
    }
    layer.attention_output =
        linear(prefix + (parallel() ? "dense" : "o_proj"), shape_.hidden_size, queries, biased);
  }

  void read_feed_forward(const std::string& prefix, Layer& layer) {
    const size_t inner = shape_.feed_forward_size;
    const bool biased = parallel() || settings_.has_feature_on("mlp_bias");
    const auto input = [&](const char* name, size_t rows) {
      return linear(prefix + name, rows, shape_.hidden_size, biased);
    };
    if (parallel()) {
      layer.gate_up = input("fc1", inner);
    } else if (family_.layout == LayerLayout::kFused) {
      layer.gate_up = input("gate_up_proj", 2 * inner);
    } else {
      layer.gate_up = stack({input("gate_proj", inner), input("up_proj", inner)});
    }
    layer.down =
        linear(prefix + (parallel() ? "fc2" : "down_proj"), shape_.hidden_size, inner, biased);
  }

  Norm norm(const std::string& name, size_t size) {
    if (family_.norm == NormKind::kBareLayer) return {std::vector<float>(size, 1), epsilon_, true};
    if (family_.norm == NormKind::kLayer) return take_layer_norm(tensors_, name, size, epsilon_);
    Norm norm{tensors_.take_vector(name + ".weight", size), epsilon_};
    if (family_.norm == NormKind::kOffsetRms) {
      for (float& weight : norm.weight) weight += 1;
    }
    return norm;
  }

  Linear linear(const std::string& name, size_t rows, size_t columns, bool biased) {
    return take_linear(tensors_, name, rows, columns, biased);
  }

  const CheckpointSettings& settings_;
  const Family& family_;
  Safetensors tensors_;
  Prefixes prefixes_;
  Shape shape_;
  CheckpointWeights weights_;
  float epsilon_;
};

}  // namespace

Transformer read_checkpoint(const Config& config, CheckpointWeights weights) {
  const CheckpointSettings settings(config.folder / "config.json");
  Transformer model;
  model.shape = read_shape(settings, config);
  check_restrictions(settings, config);
  model.activation = read_activation(settings);
  read_scales(settings, model);

  const LayerPattern pattern(settings, config);
  PartReader parts(config, settings, model.shape, weights);
  std::tie(model.embedding, model.head) = parts.embedding_and_head();
  for (int32_t index = 0; index < config.decoder.num_hidden_layers; ++index) {
    pattern.apply(index, model.layers.emplace_back(parts.layer(index)));
  }
  model.final_norm = parts.final_norm();
  parts.check_all_used(config.folder);

  // Only now have the tensors shown that the head size, which sizes these tables, is real.
  model.rotaries = read_rotaries(settings, model.shape.head_size, config.context_length);
  validate(model);
  return model;
}

}  // namespace tokenmill
