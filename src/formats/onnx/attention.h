#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "formats/onnx/matcher.h"
#include "formats/onnx/projections.h"
#include "model/transformer.h"

namespace tokenmill::onnx {

// One layer's attention, with the projection that feeds it.
struct Attention {
  Match* node = nullptr;
  Projection qkv;
  std::optional<Norm> query_norm;
  std::optional<Norm> key_norm;
  std::vector<Match*> grid_rotaries;  // none, or those that turn its queries and its keys
  size_t heads = 0;
  size_t kv_heads = 0;
  size_t head_size = 0;
  size_t window = 0;
  float scale = 0;
  float cap = 0;
};

Attention match_attention(Matcher& matcher, const Value& output);

// The layer's own past and present.
void match_cache(Matcher& matcher, const Attention& attention, size_t layer);
// The same for any operator, whose past keys and values are the inputs from `past_key` on.
void match_cache(Matcher& matcher, Match& node, size_t past_key, size_t layer);

// What the layers' attentions have between them: the mask subgraph and the rotary tables.
class SharedInputs {
 public:
  SharedInputs(Matcher& matcher, const Attention& first);

  // Returns which of the rotaries the layer uses, if any.
  std::optional<size_t> match(const Attention& attention);

  const std::vector<Rotary>& rotaries() const { return rotaries_; }

 private:
  size_t match_grid_rotary(Match& node, size_t heads, size_t head_size);
  size_t find_rotary(const Value& cos, const Value& sin, const std::vector<uint8_t>& axes);
  Rotary match_rotary(const Value& cos, const Value& sin);
  Rotary match_long_rotary(const Value& cos, const Value& sin);

  Matcher& matcher_;
  Match& first_;
  std::string_view total_length_;  // before its cast to int32
  std::vector<Rotary> rotaries_;
  std::map<std::tuple<std::string_view, std::string_view, std::vector<uint8_t>>, size_t>
      rotary_of_tables_;
};

}  // namespace tokenmill::onnx
