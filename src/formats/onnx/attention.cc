#include "formats/onnx/attention.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "formats/onnx/elementwise.h"
#include "formats/onnx/weights.h"
#include "model/graph_roles.h"

namespace tokenmill::onnx {
namespace {

enum Input { kQuery, kKey, kValue, kPastKey, kPastValue, kLastPositions, kTotalLength, kCos, kSin };
enum NormInput { kQueryNorm = 14, kKeyNorm };
enum Output { kPresentKey = 1, kPresentValue };

// A cast to a float on the way could round the number, so none is skipped.
Value match_cast_to_int32(Matcher& matcher, const Value& output) {
  Match& cast = matcher.take(output, kCast);
  cast.expect("to", {}, {static_cast<int64_t>(ElementType::kInt32)});
  cast.expect("saturate", 1, {0, 1});  // it concerns 8-bit floats alone
  return cast.input_as_written(0);
}

// Sub(ReduceSum(mask, [1]), [1]). Returns the mask.
Value match_last_positions(Matcher& matcher, const Value& output) {
  Match& subtract = matcher.take(output, kSub);
  matcher.expect_integers(subtract.input(1), 1, {{1}});
  Match& sum = matcher.take(subtract.input(0), kReduceSum);
  sum.expect("keepdims", 1, {0, 1});
  sum.expect("noop_with_empty_axes", 0, {0, 1});  // the axes are not empty
  matcher.expect_integers(sum.input(1), 1, {{1}, {-1}});
  return sum.input(0);
}

// Gather(Shape(mask), 1). Returns the mask.
Value match_total_length(Matcher& matcher, const Value& output) {
  Match& gather = matcher.take(output, kGather);
  gather.expect("axis", 0, {0});
  matcher.expect_integers(gather.input(1), 0, {{1}, {-1}});
  Match& shape = matcher.take(gather.input(0), kShape);
  shape.expect("start", 0, {0});
  return shape.input(0);
}

// Queries or keys, and any norm of each of their heads.
struct Heads {
  Value input;
  std::optional<Norm> norm = {};
  Value joined_shape = {};
};

// Reshape(norm(Reshape(x, [0, -1, head size])), [0, -1, width]), or x alone.
Heads match_heads(Matcher& matcher, const Value& output) {
  if (!matcher.comes_from(output, kReshape)) return {output};
  Match& join = matcher.take(output, kReshape);
  auto [heads, norm] = match_norm(matcher, join.input(0));
  Match& split = matcher.take(heads, kReshape);
  for (Match* reshape : {&join, &split}) reshape->expect("allowzero", 0, {0});
  matcher.expect_integers(split.input(1), 1, {{0, -1, std::ssize(norm.weight)}});
  return {split.input(0), std::move(norm), join.input(1)};
}

void match_separate_inputs(Matcher& matcher, Attention& attention) {
  Match& node = *attention.node;
  const bool on_grid = matcher.comes_from(node.input(kQuery), kGridRotary);
  const auto before_turning = [&](Input part) {
    if (!on_grid) return node.input(part);
    return attention.grid_rotaries.emplace_back(&matcher.take(node.input(part), kGridRotary))
        ->input(0);
  };
  const Heads parts[] = {match_heads(matcher, before_turning(kQuery)),
                         match_heads(matcher, before_turning(kKey))};
  attention.qkv = match_projections(matcher, {parts[0].input, parts[1].input, node.input(kValue)});
  for (const Input part : {kQuery, kKey}) {
    if (!parts[part].norm) continue;
    const auto width = static_cast<int64_t>(attention.qkv.widths[part]);
    matcher.expect_integers(parts[part].joined_shape, 1, {{0, -1, width}});
  }
  attention.query_norm = parts[kQuery].norm;
  attention.key_norm = parts[kKey].norm;
}

void match_own_norms(Matcher& matcher, Attention& attention) {
  Match& node = *attention.node;
  const auto epsilon = node.attribute<float>("qk_norm_epsilon", 1e-6F);
  attention.query_norm = Norm{matcher.floats(node.input(kQueryNorm)), epsilon};
  attention.key_norm = Norm{matcher.floats(node.input(kKeyNorm)), epsilon};
}

void match_head_sizes(Attention& attention) {
  Match& node = *attention.node;
  const size_t heads = attention.heads = node.size("num_heads");
  const size_t kv_heads = attention.kv_heads = node.size("kv_num_heads");
  attention.head_size = attention.qkv.weight.matrix->rows() / (heads + 2 * kv_heads);
  const size_t query_width = heads * attention.head_size;
  const size_t kv_width = kv_heads * attention.head_size;
  const std::vector<size_t>& widths = attention.qkv.widths;
  if (widths != std::vector{query_width + 2 * kv_width} &&
      widths != std::vector{query_width, kv_width, kv_width}) {
    node.refuse("has num_heads = {} and kv_num_heads = {}, which do not fit inputs of {} values",
                heads, kv_heads, describe(Integers(widths.begin(), widths.end())));
  }
}

size_t match_window(Match& node) {
  if (node.attribute<int64_t>("local_window_size", -1) == -1) return 0;
  node.expect("sliding_window_cache", 0, {0, 1});  // it only lets the buffer be shorter
  return node.size("local_window_size");
}

// 0 if the node lacks it.
float match_magnitude(Match& node, std::string_view name) {
  const auto value = node.attribute<float>(name, 0.0F);
  if (!std::isfinite(value) || value < 0) node.refuse("has {} = {}", name, value);
  return value;
}

RotaryTables match_branch(const Matcher& matcher, Match& choice, std::string_view name) {
  const auto branch = choice.attribute<ConstantGraph>(name);
  const auto is_table = [&](const Tensor& tensor) {
    return tensor.type == matcher.precision() && tensor.dims.size() == 2 && tensor.count != 0 &&
           tensor.data;
  };
  if (branch.outputs.size() != 2 || !std::ranges::all_of(branch.outputs, is_table)) {
    choice.refuse("has a {} that does not give two tables of {}", name,
                  name_of(matcher.precision()));
  }
  return {table_matrix(branch.outputs[0]), table_matrix(branch.outputs[1])};
}

}  // namespace

Attention match_attention(Matcher& matcher, const Value& output) {
  Attention attention;
  Match& node = matcher.take(output, kAttention);
  attention.node = &node;
  if (node.has_input(kKey)) {
    match_separate_inputs(matcher, attention);
  } else {
    attention.qkv = match_projection(matcher, node.input(kQuery));
  }
  if (node.has_input(kQueryNorm) && !attention.query_norm && !attention.key_norm) {
    match_own_norms(matcher, attention);
  }
  match_head_sizes(attention);
  attention.window = match_window(node);
  attention.cap = match_magnitude(node, "softcap");
  attention.scale = match_magnitude(node, "scale");
  if (attention.scale == 0) {
    attention.scale = 1 / std::sqrt(static_cast<float>(attention.head_size));
  }
  return attention;
}

void match_cache(Matcher& matcher, const Attention& attention, size_t layer) {
  match_cache(matcher, *attention.node, kPastKey, layer);
}

void match_cache(Matcher& matcher, Match& node, size_t past_key, size_t layer) {
  const DecoderConfig& config = matcher.config();
  const auto match = [&](size_t past, const char* past_role, Output present, const char* role) {
    matcher.take_input(node.input_as_written(past),
                       name_for_layer(config.inputs.at(past_role), layer), {matcher.precision()});
    const std::string name = name_for_layer(config.outputs.at(role), layer);
    if (node.output(present) != name) {
      node.refuse("has {} as output {}, where we expect {}", in_quotes(node.output(present)),
                  int{present}, in_quotes(name));
    }
    matcher.take_output(name, {matcher.precision()});
  };
  match(past_key, "past_key_names", kPresentKey, "present_key_names");
  match(past_key + 1, "past_value_names", kPresentValue, "present_value_names");
}

SharedInputs::SharedInputs(Matcher& matcher, const Attention& first)
    : matcher_(matcher), first_(*first.node) {
  const Value last_positions = match_cast_to_int32(matcher, first_.input(kLastPositions));
  const Value total_length = match_cast_to_int32(matcher, first_.input(kTotalLength));
  for (const Value& mask :
       {match_last_positions(matcher, last_positions), match_total_length(matcher, total_length)}) {
    matcher.take_input(mask, matcher.config().inputs.at("attention_mask"), {ElementType::kInt64});
  }
  total_length_ = total_length.name;
}

std::optional<size_t> SharedInputs::match(const Attention& attention) {
  Match& node = *attention.node;
  for (const Input shared : {kLastPositions, kTotalLength}) {
    matcher_.expect_same(node.input(shared), first_.input(shared).name);
  }
  node.expect("rotary_interleaved", 0, {0});
  if (attention.grid_rotaries.empty()) {
    if (node.expect("do_rotary", 0, {0, 1}) == 0) return std::nullopt;
    const Value cos = node.input(kCos);
    return find_rotary(cos, node.input(kSin), {});
  }
  node.expect("do_rotary", 0, {0});
  Match& of_keys = *attention.grid_rotaries[kKey];
  const size_t rotary =
      match_grid_rotary(*attention.grid_rotaries[kQuery], attention.heads, attention.head_size);
  if (match_grid_rotary(of_keys, attention.kv_heads, attention.head_size) != rotary) {
    of_keys.refuse("turns the keys otherwise than the queries are turned");
  }
  return rotary;
}

// MRotaryEmbedding(x, position_ids, cos, sin), whose pairs turn by time, then row, then column.
size_t SharedInputs::match_grid_rotary(Match& node, size_t heads, size_t head_size) {
  matcher_.take_input(node.input(1), matcher_.config().inputs.at("position_ids"),
                      {ElementType::kInt64});
  node.expect("num_heads", {}, {static_cast<int64_t>(heads)});
  node.expect("rotary_embedding_dim", 0, {0, static_cast<int64_t>(head_size)});
  for (const char* name : {"interleaved", "mrope_layout", "is_packed_batching"}) {
    node.expect(name, 0, {0});
  }
  const auto sections = node.attribute<Integers>("mrope_section");
  const auto is_size = [&](int64_t size) { return size >= 0 && std::cmp_less(size, head_size); };
  std::vector<uint8_t> axes;
  if (sections.size() == 3 && std::ranges::all_of(sections, is_size)) {
    for (uint8_t axis = 0; axis < 3; ++axis) axes.insert(axes.end(), sections[axis], axis);
  }
  if (axes.empty() || 2 * axes.size() != head_size) {
    node.refuse("has mrope_section = {}, and heads of {} values", describe(sections), head_size);
  }
  const Value cos = node.input(2);
  return find_rotary(cos, node.input(3), axes);
}

size_t SharedInputs::find_rotary(const Value& cos, const Value& sin,
                                 const std::vector<uint8_t>& axes) {
  const auto [known, is_new] =
      rotary_of_tables_.try_emplace({cos.name, sin.name, axes}, rotaries_.size());
  if (is_new) rotaries_.emplace_back(match_rotary(cos, sin)).axes = axes;
  return known->second;
}

Rotary SharedInputs::match_rotary(const Value& cos, const Value& sin) {
  if (matcher_.comes_from(cos, kIf)) return match_long_rotary(cos, sin);
  const auto table = [&](const Value& value) {
    return table_matrix(matcher_.tensor(value, matcher_.float_types(), 2));
  };
  return {{table(cos), table(sin)}};
}

// If(Greater(total length, the short tables' rows)), with the long tables in its first branch.
Rotary SharedInputs::match_long_rotary(const Value& cos, const Value& sin) {
  Match& choice = matcher_.take(cos, kIf);
  matcher_.expect_same(sin, choice.output(1));
  Rotary rotary{match_branch(matcher_, choice, "else_branch"),
                match_branch(matcher_, choice, "then_branch")};
  Match& greater = matcher_.take(choice.input(0), kGreater);
  matcher_.expect_same(greater.input(0), total_length_);
  matcher_.expect_integers(greater.input(1), 0,
                           {{static_cast<int64_t>(rotary.tables.cos->rows())}});
  return rotary;
}

}  // namespace tokenmill::onnx
