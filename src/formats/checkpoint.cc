#include "formats/checkpoint.h"

#include <cmath>
#include <string>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "formats/checkpoint_rotary.h"
#include "formats/json_value.h"
#include "formats/quantise.h"
#include "formats/safetensors.h"

namespace tokenmill {
namespace {

// What tells one family of checkpoints from another.
struct Family {
  std::string_view architecture;
  std::string_view model_type;
  float default_epsilon;
  // The config.json flags that add biases.
  std::string_view attention_bias_key;
  std::string_view feed_forward_bias_key;
};

constexpr Family kFamilies[] = {
    {"LlamaForCausalLM", "llama", 1e-6F, "attention_bias", "mlp_bias"},
};

// A config.json key that changes the forward pass, and the values of it that Transformer describes.
struct Restriction {
  std::string_view key;
  bool (*allows)(const JsonValue& value, const Config& config);
  std::string_view remedy;
};

constexpr Restriction kRestrictions[] = {
    {"quantization_config", [](const JsonValue&, const Config&) { return false; },
     "use the unquantised checkpoint, which is quantised as it loads"},
    {"hidden_act",
     [](const JsonValue& value, const Config&) {
       return value.text() == "silu" || value.text() == "swish";
     },
     "the activation must be silu"},
    {"is_causal", [](const JsonValue& value, const Config&) { return value.boolean(); },
     "attention must be causal"},
    {"sliding_window",
     [](const JsonValue& value, const Config& config) {
       return value.integer() >= config.context_length;
     },
     "overlay a model.context_length that fits in the window"},
    {"per_layer_config",
     [](const JsonValue& value, const Config&) { return value.members().empty(); },
     "all layers must be alike"},
};

const Family& find_family(const JsonValue& root) {
  const auto listed = root.find("architectures");
  const std::vector<JsonValue> architectures =
      listed ? listed->elements() : std::vector<JsonValue>();
  const JsonValue name = architectures.empty() ? root.at("model_type") : architectures[0];
  std::string known;
  for (const Family& family : kFamilies) {
    if (name.text() == (architectures.empty() ? family.model_type : family.architecture)) {
      return family;
    }
    known += formatted("{}{}", known.empty() ? "" : ", ", family.architecture);
  }
  throw Unsupported(formatted("{}; the supported architectures are {}", name.describe(), known));
}

void check_restrictions(const JsonValue& root, const Config& config) {
  for (const auto& [key, allows, remedy] : kRestrictions) {
    const auto value = root.find(key);
    if (value && !allows(*value, config)) {
      throw Unsupported(formatted("{}, which is not supported: {}", value->describe(), remedy));
    }
  }
}

// Where `config` has a size, it counts, since an overlay may have changed it.
Shape read_shape(const JsonValue& root, const Config& config) {
  for (const char* key :
       {"vocab_size", "hidden_size", "num_attention_heads", "num_hidden_layers"}) {
    root.at(key);
  }
  const auto size = [](int32_t value) { return static_cast<size_t>(value); };
  return {.vocab_size = size(config.vocab_size),
          .hidden_size = size(config.decoder.hidden_size),
          .feed_forward_size = size(root.at("intermediate_size").integer_from(1)),
          .heads = size(config.decoder.num_attention_heads),
          .kv_heads = size(config.decoder.num_key_value_heads),
          .head_size = size(config.decoder.head_size)};
}

bool is_set(const JsonValue& root, std::string_view key) {
  const auto value = root.find(key);
  return value && value->boolean();
}

// Turns a checkpoint's tensors into the parts of a Transformer.
class PartReader {
 public:
  PartReader(const Config& config, const JsonValue& root, const Family& family, const Shape& shape,
             CheckpointWeights weights)
      : tensors_(config.folder),
        shape_(shape),
        weights_(weights),
        epsilon_(family.default_epsilon),
        attention_bias_(is_set(root, family.attention_bias_key)),
        feed_forward_bias_(is_set(root, family.feed_forward_bias_key)),
        tied_(is_set(root, "tie_word_embeddings")) {
    if (const auto value = root.find("rms_norm_eps")) epsilon_ = value->number();
  }

  Norm norm(const std::string& name) {
    return {tensors_.take_vector(name + ".weight", shape_.hidden_size), epsilon_};
  }

  Layer layer(int32_t index) {
    const std::string prefix = formatted("model.layers.{}.", index);
    const auto attention = [&](const char* name, size_t rows, size_t columns) {
      return linear(prefix + "self_attn." + name, rows, columns, attention_bias_);
    };
    const auto feed_forward = [&](const char* name, size_t rows, size_t columns) {
      return linear(prefix + "mlp." + name, rows, columns, feed_forward_bias_);
    };
    const size_t hidden = shape_.hidden_size;
    const size_t query = shape_.heads * shape_.head_size;
    const size_t kv = shape_.kv_heads * shape_.head_size;
    const size_t inner = shape_.feed_forward_size;
    Layer layer;
    layer.attention_norm = norm(prefix + "input_layernorm");
    layer.qkv = stack({attention("q_proj", query, hidden), attention("k_proj", kv, hidden),
                       attention("v_proj", kv, hidden)});
    layer.attention_output = attention("o_proj", hidden, query);
    layer.feed_forward_norm = norm(prefix + "post_attention_layernorm");
    layer.gate_up =
        stack({feed_forward("gate_proj", inner, hidden), feed_forward("up_proj", inner, hidden)});
    layer.down = feed_forward("down_proj", hidden, inner);
    return layer;
  }

  // As in transformers, a tied pair may be stored under either name, and if both are stored then
  // each is used.
  std::pair<MatrixPtr, Linear> embedding_and_head() {
    const auto take = [&](const std::string& name, bool optional) -> MatrixPtr {
      if (optional && !tensors_.contains(name)) return nullptr;
      return tensors_.take_matrix(name, shape_.vocab_size, shape_.hidden_size);
    };
    const MatrixPtr head = take("lm_head.weight", tied_);
    const MatrixPtr embedding = take("model.embed_tokens.weight", tied_ && head);
    return {embedding ? embedding : head, {in_chosen_form(head ? head : embedding), {}}};
  }

  // A tensor that we skipped would be a step of the forward pass that we skipped.
  void check_all_used(const std::filesystem::path& folder) const {
    for (const std::string& name : tensors_.remaining()) {
      if (name.ends_with(".rotary_emb.inv_freq")) continue;  // old files store what we compute
      throw Unsupported(formatted(
          "the checkpoint in {} has a tensor {}, which the model in its config.json does not use",
          folder.string(), name));
    }
  }

 private:
  MatrixPtr in_chosen_form(MatrixPtr floats) const {
    if (weights_ == CheckpointWeights::kOriginal) return floats;
    return quantised(std::move(floats), weights_ == CheckpointWeights::kInt4 ? 4 : 8);
  }

  Linear linear(const std::string& name, size_t rows, size_t columns, bool biased) {
    Linear part{in_chosen_form(tensors_.take_matrix(name + ".weight", rows, columns)), {}};
    if (biased) part.bias = tensors_.take_vector(name + ".bias", rows);
    return part;
  }

  Safetensors tensors_;
  Shape shape_;
  CheckpointWeights weights_;
  float epsilon_;
  bool attention_bias_;
  bool feed_forward_bias_;
  bool tied_;
};

}  // namespace

Transformer read_checkpoint(const Config& config, CheckpointWeights weights) {
  const JsonValue root = JsonValue::from_file(config.folder / "config.json");
  const Family& family = find_family(root);
  check_restrictions(root, config);

  Transformer model;
  model.shape = read_shape(root, config);
  PartReader parts(config, root, family, model.shape, weights);
  std::tie(model.embedding, model.head) = parts.embedding_and_head();
  for (int32_t index = 0; index < config.decoder.num_hidden_layers; ++index) {
    model.layers.push_back(parts.layer(index));
  }
  model.final_norm = parts.norm("model.norm");
  parts.check_all_used(config.folder);

  // Only now have the tensors shown that the head size, which sizes these tables, is real.
  model.rotaries = {read_rotary(root, model.shape.head_size, config.context_length)};
  model.attention_scale = static_cast<float>(1 / std::sqrt(model.shape.head_size));
  validate(model);
  return model;
}

}  // namespace tokenmill
