#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <utility>

#include "base/error.h"
#include "formats/adapters.h"
#include "formats/checkpoint_families.h"
#include "formats/folder.h"
#include "formats/json_value.h"
#include "formats/safetensors.h"
#include "text/tokenizer/regex.h"

namespace tokenmill {
namespace {

constexpr std::string_view kMergeIt =
    "merge the adapter into its model with peft's merge_and_unload(), and open that checkpoint";

constexpr size_t kMaxPatterns = 4096;  // one for each projection of the deepest models is 900

// Switches that we honour, or that only choose modules or steer training.
constexpr std::string_view kAcceptedOptions[] = {
    "alpha_pattern",     "astra_config",    "auto_mapping",        "corda_config",
    "eva_config",        "exclude_modules", "fan_in_fan_out",      "inference_mode",
    "init_lora_weights", "layers_pattern",  "layers_to_transform", "loftq_config",
    "lora_ga_config",    "rank_pattern",    "runtime_config",      "target_modules",
    "use_rslora"};

// The others, such as PiSSA, change the model's own weights as well.
constexpr std::string_view kAcceptedInitialisations[] = {"eva", "gaussian", "mica", "nora",
                                                         "orthogonal"};

// What comes before "layers." and "lm_head", in the classes of transformers 4 and 5.
constexpr std::string_view kTextModels[] = {"model.language_model.", "language_model.model.",
                                            "language_model.", "model."};

bool is_among(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

bool is_switched_on(const JsonValue& option) {
  if (option.is_array()) return !option.elements().empty();
  if (option.is_object()) return !option.members().empty();
  return option.is_boolean() && option.boolean();
}

// Each of PEFT's variants is off by default, so one that we have never seen is refused too.
void check_options(const JsonValue& config) {
  if (const JsonValue type = config.at("peft_type"); type.text() != "LORA") {
    fail("{}, and only \"LORA\" is supported; {}", type.describe(), kMergeIt);
  }
  for (const auto& [name, option] : config.members()) {
    if (!is_switched_on(option) || is_among(name, kAcceptedOptions)) continue;
    std::string_view meaning = name == "use_dora" ? "DoRA" : "that option";
    if (name == "modules_to_save") meaning = "replacing modules";
    fail("{}, and {} is not supported; {}", option.describe(), meaning, kMergeIt);
  }
  if (const auto bias = config.find("bias"); bias && bias->text() != "none") {
    fail("{}, and training biases is not supported; {}", bias->describe(), kMergeIt);
  }
  const auto start = config.find("init_lora_weights");
  if (start && start->is_text() && !is_among(start->text(), kAcceptedInitialisations)) {
    fail("{}, which changes the model's own weights; {}", start->describe(), kMergeIt);
  }
}

// A number such as "r", and the patterns of module names that have another.
class PatternedNumber {
 public:
  PatternedNumber(const JsonValue& config, std::string_view key, std::string_view patterns_key)
      : common_(config.at(key).number()) {
    const auto patterns = config.find(patterns_key);
    if (!patterns) return;
    // The first match wins. PEFT saves them sorted, which is how they come here.
    const auto members = patterns->members();
    if (members.size() > kMaxPatterns) patterns->reject(formatted("{} at most", kMaxPatterns));
    for (const auto& [pattern, value] : members) {
      const double number = value.number();
      try {
        const std::string whole = formatted(R"(\A(.*\.)?({})$)", pattern);
        exceptions_.emplace_back(std::make_unique<tokenizer::Regex>(whole), number);
      } catch (const Error& error) {
        fail("{}: {}", patterns->place(), error.what());
      }
    }
  }

  double of(std::string_view module) const {
    for (const auto& [regex, number] : exceptions_) {
      if (tokenizer::Matcher(*regex).first(module)) return number;
    }
    return common_;
  }

 private:
  double common_;
  std::vector<std::pair<std::unique_ptr<tokenizer::Regex>, double>> exceptions_;
};

// By a module's name within the text model.
std::map<std::string, Site> sites_of(const Shape& shape, size_t layers) {
  using enum LinearRole;
  const size_t queries = shape.heads * shape.head_size;
  const size_t keys = shape.kv_heads * shape.head_size;
  const size_t inner = shape.feed_forward_size;
  std::map<std::string, Site> sites = {{"lm_head", {0, kHead, 0, shape.vocab_size}}};
  for (size_t layer = 0; layer < layers; ++layer) {
    const auto add = [&](std::string_view name, LinearRole role, size_t first, size_t outputs) {
      sites[formatted("layers.{}.{}", layer, name)] = {layer, role, first, outputs};
    };
    add("self_attn.qkv_proj", kQkv, 0, queries + 2 * keys);
    add("self_attn.q_proj", kQkv, 0, queries);
    add("self_attn.k_proj", kQkv, queries, keys);
    add("self_attn.v_proj", kQkv, queries + keys, keys);
    add("self_attn.o_proj", kAttentionOutput, 0, shape.hidden_size);
    add("self_attn.dense", kAttentionOutput, 0, shape.hidden_size);
    if (shape.gated) {
      add("mlp.gate_up_proj", kGateUp, 0, 2 * inner);
      add("mlp.gate_proj", kGateUp, 0, inner);
      add("mlp.up_proj", kGateUp, inner, inner);
    } else {
      add("mlp.fc1", kGateUp, 0, inner);
    }
    add(shape.gated ? "mlp.down_proj" : "mlp.fc2", kDown, 0, shape.hidden_size);
  }
  return sites;
}

std::string_view without_prefix(std::string_view name, std::span<const std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return name;
}

std::filesystem::path required_file(const std::filesystem::path& folder, std::string_view name) {
  if (auto file = find_file(folder, name)) return *file;
  fail(
      "{} has no {}; a PEFT folder holds adapter_config.json and adapter_model.safetensors, as "
      "save_pretrained() writes them",
      folder.string(), name);
}

MatrixPtr scaled(const Matrix& matrix, double factor) {
  std::vector<float> values(matrix.rows() * matrix.columns());
  matrix.read_floats(0, matrix.rows(), values.data());
  for (float& value : values) value *= static_cast<float>(factor);
  return matrix_of(std::move(values), matrix.rows(), matrix.columns());
}

class PeftReader {
 public:
  PeftReader(const JsonValue& config, std::filesystem::path file, const Shape& shape, size_t layers)
      : file_(std::move(file)),
        tensors_(Safetensors::of_file(file_)),
        ranks_(config, "r", "rank_pattern"),
        alphas_(config, "lora_alpha", "alpha_pattern"),
        stabilised_(config.find("use_rslora") && config.at("use_rslora").boolean()),
        shape_(shape),
        layers_(layers),
        sites_(sites_of(shape, layers)) {}

  std::vector<LowRank> read() {
    std::vector<LowRank> updates;
    for (const std::string& name : tensors_.remaining()) {
      if (!tensors_.contains(name) || is_for_images(name)) continue;
      if (name.ends_with(".lora_A.weight") || name.ends_with(".lora_B.weight")) {
        updates.push_back(take_pair(name.substr(0, name.rfind(".lora_"))));
      } else if (!contains(name, "lm_head.base_layer.")) {
        // PEFT stores the head's frozen weights beside its update. Any other tensor was trained.
        refuse(name);
      }
    }
    if (updates.empty()) fail("{} holds no LoRA weights for a text model", file_.string());
    return updates;
  }

 private:
  [[noreturn]] void refuse(const std::string& name) const {
    const std::string_view meaning =
        contains(name, "embed_tokens.") ? "adapting the embedding" : "replacing modules";
    fail("{} holds {}, and {} is not supported; {}", file_.string(), name, meaning, kMergeIt);
  }

  LowRank take_pair(const std::string& stem) {
    constexpr std::string_view kWrapper[] = {"base_model.model."};
    const std::string_view module = without_prefix(stem, kWrapper);
    const auto found = sites_.find(std::string(without_prefix(module, kTextModels)));
    if (found == sites_.end()) {
      fail(
          "{} adapts {}, which this model lacks: it has lm_head and {} layers, with modules such "
          "as model.layers.0.self_attn.q_proj; use the model that the adapter was trained on",
          file_.string(), module, layers_);
    }
    const Site& site = found->second;
    const double rank = ranks_.of(module);
    if (rank < 1 || rank > kMaxRank || rank != std::trunc(rank)) {
      fail("the config of {} gives {} the rank {}, which should be 1 to {}", file_.string(), module,
           rank, kMaxRank);
    }
    const auto rows = static_cast<size_t>(rank);
    const MatrixPtr a = take(stem + ".lora_A.weight", rows, size_of(site.role, shape_).inputs);
    const MatrixPtr b = take(stem + ".lora_B.weight", site.outputs, rows);
    return {site, a, scaled(*b, alphas_.of(module) / (stabilised_ ? std::sqrt(rank) : rank))};
  }

  MatrixPtr take(const std::string& name, size_t rows, size_t columns) {
    try {
      return tensors_.take_matrix(name, rows, columns);
    } catch (const Error& error) {
      fail("{}; an adapter must be whole, and trained on a model of this one's sizes",
           error.what());
    }
  }

  std::filesystem::path file_;
  Safetensors tensors_;
  PatternedNumber ranks_;
  PatternedNumber alphas_;
  bool stabilised_;  // rsLoRA
  Shape shape_;
  size_t layers_;
  std::map<std::string, Site> sites_;
};

}  // namespace

std::vector<LowRank> read_peft_folder(const std::filesystem::path& folder, const Shape& shape,
                                      size_t layers) {
  const JsonValue config = JsonValue::from_file(required_file(folder, "adapter_config.json"));
  check_options(config);
  return PeftReader(config, required_file(folder, "adapter_model.safetensors"), shape, layers)
      .read();
}

}  // namespace tokenmill
