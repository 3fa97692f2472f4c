#include "formats/onnx/elementwise.h"

#include <cmath>
#include <utility>

#include "formats/onnx/products.h"
#include "formats/onnx/projections.h"

namespace tokenmill::onnx {
namespace {

// A norm's weight is followed by its bias, if it is centred.
Norm match_parameters(Matcher& matcher, Match& node, size_t weight, bool centred,
                      float default_epsilon) {
  Norm norm{matcher.floats(node.input(weight)), node.attribute<float>("epsilon", default_epsilon),
            centred};
  if (centred && node.has_input(weight + 1)) norm.bias = matcher.floats(node.input(weight + 1));
  return norm;
}

// The operands of a Mul. The one for which `belongs_last` holds comes last, if there is one.
std::pair<Value, Value> match_operands(Matcher& matcher, const Value& output, auto belongs_last) {
  Match& product = matcher.take(output, kMul);
  const Value left = product.input(0);
  const Value right = product.input(1);
  return belongs_last(left) && !belongs_last(right) ? std::pair(right, left)
                                                    : std::pair(left, right);
}

std::pair<Value, Value> match_times_projection(Matcher& matcher, const Value& output) {
  return match_operands(matcher, output, [&](const Value& v) { return is_projection(matcher, v); });
}

Activated match_gelu(Matcher& matcher, const Value& output) {
  if (matcher.comes_from(output, kOldTanhGelu)) {
    return {matcher.take(output, kOldTanhGelu).input(0), Activation::kTanhGelu, {}};
  }
  if (matcher.comes_from(output, kOldGelu)) {
    return {matcher.take(output, kOldGelu).input(0), Activation::kGelu, {}};
  }
  Match& node = matcher.take(output, kGelu);
  const auto form = node.attribute<std::string_view>("approximate", "none");
  if (form != "none" && form != "tanh") node.refuse("has approximate = {}", in_quotes(form));
  return {node.input(0), form == "tanh" ? Activation::kTanhGelu : Activation::kGelu, {}};
}

// gate * sigmoid(gate)
Activated match_silu(Matcher& matcher, const Value& output) {
  const auto [gate, sigmoid] = match_operands(
      matcher, output, [&](const Value& v) { return matcher.comes_from(v, kSigmoid); });
  matcher.expect_same(matcher.take(sigmoid, kSigmoid).input(0), gate.name);
  return {gate, Activation::kSilu, {}};
}

}  // namespace

bool is_norm(const Matcher& matcher, const Value& value) {
  return matcher.comes_from_any(value, {kRmsNorm, kLayerNorm});
}

Normed match_norm(Matcher& matcher, const Value& output) {
  const bool centred = matcher.comes_from(output, kLayerNorm);
  Match& node = matcher.take(output, centred ? kLayerNorm : kRmsNorm);
  node.expect("axis", -1, {-1, 2});
  node.expect("stash_type", 1, {1});
  return {node.input(0), match_parameters(matcher, node, 1, centred, 1e-5F)};
}

StreamNorm match_first_norm(Matcher& matcher, const Value& output) {
  auto [input, norm] = match_norm(matcher, output);
  return {std::move(norm), input.name, input, std::nullopt};
}

StreamNorm match_skip_norm(Matcher& matcher, const Value& output) {
  constexpr size_t kSum = 3;
  const bool centred = matcher.comes_from(output, kSkipLayerNorm);
  Match& node = matcher.take(output, centred ? kSkipLayerNorm : kSkipRmsNorm);
  Value stream = node.input(0);
  Value block_output = node.input(1);
  if (is_embedding(matcher, block_output) || matcher.is_input(block_output) ||
      matcher.comes_from_any(block_output, {kSkipRmsNorm, kSkipLayerNorm})) {
    std::swap(stream, block_output);
  }
  return {match_parameters(matcher, node, 2, centred, 1e-12F), node.output(kSum), stream,
          block_output};
}

Activated match_activation(Matcher& matcher, const Value& output) {
  if (!matcher.comes_from(output, kMul)) return match_gelu(matcher, output);
  const auto [gated, up] = match_times_projection(matcher, output);
  Activated result =
      matcher.comes_from(gated, kMul) ? match_silu(matcher, gated) : match_gelu(matcher, gated);
  result.up = up;
  return result;
}

Scaled match_factor(Matcher& matcher, const Value& output) {
  if (!matcher.comes_from(output, kMul)) return {output};
  const auto [input, factor] =
      match_operands(matcher, output, [&](const Value& v) { return matcher.is_constant(v); });
  return {input, matcher.scalar(factor)};
}

Scaled match_factor_and_cap(Matcher& matcher, const Value& output) {
  const Scaled last = match_factor(matcher, output);
  if (!matcher.comes_from(last.input, kTanh)) return last;
  Match& divide = matcher.take(matcher.take(last.input, kTanh).input(0), kDiv);
  const float cap = matcher.scalar(divide.input(1));
  if (cap != last.factor || !std::isnormal(cap) || cap < 0) {
    divide.refuse("divides by {} before a Tanh that is multiplied by {}", cap, last.factor);
  }
  Scaled first = match_factor(matcher, divide.input(0));
  first.cap = cap;
  return first;
}

}  // namespace tokenmill::onnx
