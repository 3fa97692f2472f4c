#include "backends/ort/roles.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "backends/ort/cross_tensors.h"
#include "backends/ort/misfit.h"
#include "base/error.h"
#include "model/graph_roles.h"

namespace tokenmill::ort {
namespace {

using Content = IntegerInput::Content;
using Kind = CacheTensor::Kind;

struct CacheRole {
  std::string_view past;
  const char* present;
  Kind kind;
};

constexpr CacheRole kCacheRoles[] = {
    {"past_key_names", "present_key_names", Kind::kKeys},
    {"past_value_names", "present_value_names", Kind::kValues},
    {"past_names", "present_names", Kind::kKeysAndValues},
    {"past_conv_names", "present_conv_names", Kind::kState},
    {"past_recurrent_names", "present_recurrent_names", Kind::kState},
};

class RoleFinder {
 public:
  RoleFinder(const Config& config, const Signature& signature)
      : config_(config), signature_(signature) {}

  Roles find(const RotarySwitch& rotary) {
    // Phi-3.5's window is longer than its context, so it never slides.
    const SlidingWindow& window = config_.decoder.sliding_window;
    if (!window.slide_key_value_cache && window.window_size <= config_.context_length) {
      roles_.min_capacity = window.window_size;
    }
    for (const auto& [name, port] : signature_.inputs) {
      if (add_memory(name) || add_embeddings(name, port)) continue;
      if (!add_integers(name, port) && !add_cache(name, port)) roles_.extra_inputs.push_back(name);
    }
    if (roles_.cache.empty()) {
      refuse(formatted("no input is named like \"{}\", so it has no cache",
                       config_.decoder.inputs.at("past_key_names")));
    }
    add_logits();
    choose_batching();
    choose_padding(rotary);
    return std::move(roles_);
  }

 private:
  [[noreturn]] void refuse(std::string_view reason) const {
    fail_as_misfit(config_, config_.decoder, reason);
  }

  std::optional<Content> integer_content(const std::string& name) const {
    constexpr const char* kLength = "current_sequence_length";
    constexpr const char* kLastPosition = "past_sequence_length";
    const auto& names = config_.decoder.inputs;
    if (name == names.at("input_ids")) return Content::kTokens;
    if (name == names.at("attention_mask")) return Content::kMask;
    if (name == names.at("position_ids")) return Content::kPositions;
    if (name == kLength && signature_.inputs.contains(kLastPosition)) return Content::kLength;
    if (name == kLastPosition && signature_.inputs.contains(kLength)) return Content::kLastPosition;
    // The count of logits to keep, where 0 means all, under the names that PyTorch's exports use.
    if (name == "num_logits_to_keep" || name.starts_with("onnx::Neg_")) return Content::kZero;
    return {};
  }

  bool add_embeddings(const std::string& name, const Signature::Port& port) {
    if (!config_.embedding || name != config_.decoder.inputs.at("inputs_embeds")) return false;
    const int64_t size = port.shape.size() != 3 ? 0
                         : port.shape[2] > 0    ? port.shape[2]
                                                : config_.decoder.hidden_size;
    if (size == 0)
      refuse(formatted("the input \"{}\" should be [batch, tokens, hidden_size]", name));
    roles_.embeddings = name;
    roles_.embedding_size = size;
    fixed_rows_ |= port.shape[0] >= 0;
    return true;
  }

  bool add_integers(const std::string& name, const Signature::Port& port) {
    const std::optional<Content> content = integer_content(name);
    if (!content) return false;
    if (port.type != ElementType::kInt32 && port.type != ElementType::kInt64) {
      refuse(formatted("the input \"{}\" should be int32 or int64", name));
    }
    roles_.has_position_planes |= content == Content::kPositions && port.shape.size() == 3;
    roles_.integers.push_back({name, *content, port});
    return true;
  }

  bool add_memory(const std::string& name) {
    if (!config_.encoder) return false;
    const std::string_view role = find_role(config_.decoder.inputs, name).value_or(Role{name}).name;
    if (role == "past_sequence_length" || role == "cache_indirection") {
      fail(
          "{} has the input \"{}\", for a cache that its attention reorders in place, which is not "
          "supported: export the model with GenAI's model builder",
          (config_.folder / config_.decoder.filename).string(), name);
    }
    if (!encoder_output_for(config_, name)) return false;
    roles_.memory_inputs.push_back(name);
    return true;
  }

  bool add_cache(const std::string& name, const Signature::Port& port) {
    const DecoderConfig& decoder = config_.decoder;
    const std::optional<Role> role = find_role(decoder.inputs, name);
    if (!role) return false;
    const auto* cache = std::ranges::find(kCacheRoles, role->name, &CacheRole::past);
    if (cache == std::end(kCacheRoles)) return false;
    const auto pattern = decoder.outputs.find(cache->present);
    if (pattern == decoder.outputs.end()) refuse(formatted("the config lacks {}", cache->present));
    const std::string present = name_for_layer(pattern->second, role->layer);
    if (!signature_.outputs.contains(present)) {
      refuse(formatted("the input \"{}\" has no output \"{}\" to come from", name, present));
    }
    CacheTensor tensor{name, present, cache->kind, role->layer, port.type, port.shape};
    complete_shape(tensor);
    roles_.has_state |= !tensor.has_positions();
    roles_.cache.push_back(std::move(tensor));
    return true;
  }

  // The graph's own sizes come before the config's.
  void complete_shape(CacheTensor& tensor) {
    const DecoderConfig& decoder = config_.decoder;
    std::vector<int64_t>& shape = tensor.shape;
    const size_t rows = tensor.row_axis();
    if (tensor.has_positions() ? shape.size() != rows + 4 : shape.empty()) {
      refuse(formatted("the input \"{}\" has {} dimensions", tensor.past, shape.size()));
    }
    if (rows > 0) shape[0] = 2;
    fixed_rows_ |= shape[rows] >= 0;
    shape[rows] = 1;
    if (tensor.has_positions()) {
      const int32_t kv_heads = decoder.num_key_value_heads;
      if (shape[rows + 1] < 0)
        shape[rows + 1] = kv_heads > 0 ? kv_heads : decoder.num_attention_heads;
      if (shape[rows + 3] < 0) shape[rows + 3] = decoder.head_size;
      const int64_t positions = std::exchange(shape[rows + 2], 1);
      if (positions > 0) roles_.fixed_positions = positions;
      // Whisper's attention takes the length of its past from the tensor.
      const bool shared = config_.search.past_present_share_buffer && !config_.encoder;
      tensor.in_place = rows == 0 && (positions > 0 || roles_.min_capacity > 0 || shared);
    }
    const auto unknown = std::ranges::find_if(shape, [](int64_t size) { return size <= 0; });
    if (unknown != shape.end()) {
      refuse(formatted("neither gives dimension {} of the input \"{}\"", unknown - shape.begin(),
                       tensor.past));
    }
  }

  void add_logits() {
    roles_.logits = config_.decoder.outputs.at("logits");
    const auto found = signature_.outputs.find(roles_.logits);
    if (found == signature_.outputs.end()) {
      refuse(formatted("it has no output \"{}\"", roles_.logits));
    }
    const std::vector<int64_t>& shape = found->second.shape;
    if (config_.vocab_size == 0) refuse("the config gives no vocab_size");
    if (!shape.empty() && shape.back() >= 0 && shape.back() != config_.vocab_size) {
      refuse(formatted("it has {} tokens, and vocab_size is {}", shape.back(), config_.vocab_size));
    }
    roles_.last_logits_only = shape.size() == 2 || (shape.size() == 3 && shape[1] == 1);
  }

  // Attention that updates its cache in place writes each row at the count of its mask's ones. Any
  // other appends to all rows alike, so they have to be equally long.
  void choose_batching() {
    const auto has = [&](Content content) {
      return std::ranges::find(roles_.integers, content, &IntegerInput::content) !=
             roles_.integers.end();
    };
    for (const auto& [name, content, port] : roles_.integers) {
      fixed_rows_ |= content == Content::kTokens && !port.shape.empty() && port.shape[0] >= 0;
    }
    roles_.takes_batches = !fixed_rows_;
    roles_.takes_ragged_batches = has(Content::kMask) && !has(Content::kLength) &&
                                  std::ranges::all_of(roles_.cache, &CacheTensor::in_place);
  }

  void choose_padding(const RotarySwitch& rotary) {
    // Filler would stay in recurrent state, so such a graph is left to choose its tables.
    if (roles_.has_state || std::cmp_greater_equal(rotary.short_context, config_.context_length)) {
      return;
    }
    roles_.short_context = rotary.short_context;
    roles_.needs_filler = !rotary.counts_padding || !roles_.takes_ragged_batches;
  }

  const Config& config_;
  const Signature& signature_;
  Roles roles_;
  bool fixed_rows_ = false;
};

}  // namespace

Roles find_roles(const Config& config, const Signature& signature, const RotarySwitch& rotary) {
  return RoleFinder(config, signature).find(rotary);
}

}  // namespace tokenmill::ort
