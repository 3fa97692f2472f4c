#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "formats/json_value.h"

namespace tokenmill {

// The modules of a layer.
enum class LayerLayout {
  kLlama,
  kFused,     // qkv_proj and gate_up_proj
  kSandwich,  // a norm after each block, as well as before
  kParallel,  // one norm for both blocks, no gate, and a bias on every projection
};

enum class NormKind {
  kRms,
  kOffsetRms,  // its weights are stored less 1
  kLayer,
  kBareLayer,  // with no weights or biases
};

// What tells one family of checkpoints from another.
struct Family {
  std::string_view model_type;
  std::string_view architecture;
  // As JSON, the keys that transformers' config class has, and their defaults. A family has the
  // features whose keys are here: the same key in another family's file means nothing.
  std::string_view keys;
  LayerLayout layout = LayerLayout::kLlama;
  NormKind norm = NormKind::kRms;
  bool qkv_bias = false;  // whatever the config says
  bool head_norms = false;
  bool scaled_embedding = false;  // by the root of its width
  bool gelu_means_tanh = false;
};

// A config.json as transformers reads it. Of a multimodal model, this is the text model's part.
class CheckpointSettings {
 public:
  explicit CheckpointSettings(const std::filesystem::path& file);

  // Throws Unsupported if we lack the family. Everything else here works without one.
  const Family& family() const;

  const JsonValue& root() const { return root_; }

  // The file's value, or else the family's default. A null in the file turns a default off.
  std::optional<JsonValue> find(std::string_view key) const;
  JsonValue at(std::string_view key) const;

  // As `find`, for a feature that only some families have.
  std::optional<JsonValue> feature(std::string_view key) const;
  bool has_feature_on(std::string_view key) const;

 private:
  JsonValue root_;
  JsonValue text_;
  const Family* family_;
  JsonValue defaults_;
};

// Idefics 3 is the same model under an older name.
inline bool is_smolvlm(std::string_view type) { return type == "smolvlm" || type == "idefics3"; }

// Whether a tensor belongs to a multimodal model's image encoder, which text never passes through.
bool is_for_images(std::string_view tensor);

// Fails unless the value is above 0, and a float holds it.
float positive_float(const JsonValue& value);

}  // namespace tokenmill
