#include "formats/onnx/attention.h"

#include <cmath>
#include <string>
#include <utility>

#include "formats/onnx/signature.h"

namespace tokenmill::onnx {
namespace {

enum Input { kQuery, kKey, kValue, kPastKey, kPastValue, kLastPositions, kTotalLength, kCos, kSin };
enum Output { kPresentKey = 1, kPresentValue };

Value match_cast_to_int32(Matcher& matcher, const Value& output) {
  Match& cast = matcher.take(output, kCast);
  cast.expect("to", {}, {static_cast<int64_t>(ElementType::kInt32)});
  cast.expect("saturate", 1, {0, 1});  // it concerns 8-bit floats alone
  return cast.input(0);
}

// Cast(Sub(ReduceSum(mask, [1]), [1])). Returns the mask.
Value match_last_positions(Matcher& matcher, const Value& output) {
  Match& subtract = matcher.take(match_cast_to_int32(matcher, output), kSub);
  matcher.expect_integers(subtract.input(1), 1, {{1}});
  Match& sum = matcher.take(subtract.input(0), kReduceSum);
  sum.expect("keepdims", 1, {0, 1});
  sum.expect("noop_with_empty_axes", 0, {0, 1});  // the axes are not empty
  matcher.expect_integers(sum.input(1), 1, {{1}, {-1}});
  return sum.input(0);
}

// Cast(Gather(Shape(mask), 1)). Returns the mask.
Value match_total_length(Matcher& matcher, const Value& output) {
  Match& gather = matcher.take(match_cast_to_int32(matcher, output), kGather);
  gather.expect("axis", 0, {0});
  matcher.expect_integers(gather.input(1), 0, {{1}, {-1}});
  Match& shape = matcher.take(gather.input(0), kShape);
  shape.expect("start", 0, {0});
  return shape.input(0);
}

void match_cache(Matcher& matcher, const DecoderConfig& config, Match& node, size_t layer) {
  const auto match = [&](Input past, const char* past_role, Output present, const char* role) {
    matcher.take_input(node.input(past), name_for_layer(config.inputs.at(past_role), layer),
                       {ElementType::kFloat32});
    const std::string name = name_for_layer(config.outputs.at(role), layer);
    if (node.output(present) != name) {
      node.refuse("has {} as output {}, where we expect {}", in_quotes(node.output(present)),
                  int{present}, in_quotes(name));
    }
    matcher.take_output(name, ElementType::kFloat32);
  };
  match(kPastKey, "past_key_names", kPresentKey, "present_key_names");
  match(kPastValue, "past_value_names", kPresentValue, "present_value_names");
}

void expect_same_settings(const Attention& layer, const Attention& first) {
  const auto compare = [&](const char* what, auto value, auto first_value) {
    if (value == first_value) return;
    layer.node->refuse("has {} = {}, but the first layer has {}", what, value, first_value);
  };
  compare("num_heads", layer.heads, first.heads);
  compare("kv_num_heads", layer.kv_heads, first.kv_heads);
  compare("head size", layer.head_size, first.head_size);
  compare("scale", layer.scale, first.scale);
}

}  // namespace

Attention match_attention(Matcher& matcher, const Value& output) {
  Match& node = matcher.take(output, kAttention);
  node.expect("do_rotary", 0, {1});
  node.expect("rotary_interleaved", 0, {0});
  node.expect("local_window_size", -1, {-1});
  const auto cap = node.attribute<float>("softcap", 0.0F);
  if (cap != 0) node.refuse("has softcap = {}, and we support none", cap);
  const size_t heads = node.size("num_heads");
  const size_t kv_heads = node.size("kv_num_heads");

  const bool packed = !node.has_input(kKey);
  Projection qkv =
      packed
          ? match_projection(matcher, node.input(kQuery))
          : match_projections(matcher, {node.input(kQuery), node.input(kKey), node.input(kValue)});
  const size_t head_size = qkv.linear.weight->rows() / (heads + 2 * kv_heads);
  const size_t query_width = heads * head_size;
  const size_t kv_width = kv_heads * head_size;
  if (qkv.widths != (packed ? std::vector{query_width + 2 * kv_width}
                            : std::vector{query_width, kv_width, kv_width})) {
    node.refuse("has num_heads = {} and kv_num_heads = {}, which do not fit inputs of {} values",
                heads, kv_heads, describe(Integers(qkv.widths.begin(), qkv.widths.end())));
  }

  auto scale = node.attribute<float>("scale", 0.0F);
  if (!std::isfinite(scale) || scale < 0) node.refuse("has scale = {}", scale);
  if (scale == 0) scale = 1 / std::sqrt(static_cast<float>(head_size));
  return {&node, std::move(qkv), heads, kv_heads, head_size, scale};
}

Rotary match_shared_inputs(Matcher& matcher, const DecoderConfig& config,
                           const std::vector<Attention>& layers) {
  Match& first = *layers[0].node;
  for (const Value& mask : {match_last_positions(matcher, first.input(kLastPositions)),
                            match_total_length(matcher, first.input(kTotalLength))}) {
    matcher.take_input(mask, config.inputs.at("attention_mask"), {ElementType::kInt64});
  }
  for (size_t index = 0; index < layers.size(); ++index) {
    Match& node = *layers[index].node;
    expect_same_settings(layers[index], layers[0]);
    match_cache(matcher, config, node, index);
    for (const Input shared : {kLastPositions, kTotalLength, kCos, kSin}) {
      matcher.expect_same(node.input(shared), first.input(shared).name);
    }
  }
  return {{match_table(matcher, first.input(kCos)), match_table(matcher, first.input(kSin))}};
}

}  // namespace tokenmill::onnx
