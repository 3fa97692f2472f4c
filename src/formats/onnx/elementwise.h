#pragma once

#include <optional>
#include <string_view>

#include "formats/onnx/matcher.h"
#include "model/transformer.h"

// Matches the small steps between projections: norms, activations, factors and caps.
namespace tokenmill::onnx {

struct Normed {
  Value input;
  Norm norm;
};

bool is_norm(const Matcher& matcher, const Value& value);
Normed match_norm(Matcher& matcher, const Value& output);

// A norm of the residual stream. All but the first also add a block's output to that stream.
struct StreamNorm {
  Norm norm;
  std::string_view stream;  // as it goes on to the next norm
  Value earlier_stream;
  std::optional<Value> block_output;
};

StreamNorm match_first_norm(Matcher& matcher, const Value& output);
StreamNorm match_skip_norm(Matcher& matcher, const Value& output);

struct Activated {
  Value gate;
  Activation activation;
  std::optional<Value> up;
};

// activation(gate), perhaps times up.
Activated match_activation(Matcher& matcher, const Value& output);

struct Scaled {
  Value input;
  float factor = 1;
  float cap = 0;  // after the factor
};

// Perhaps a Mul by a number.
Scaled match_factor(Matcher& matcher, const Value& output);

// That, and then perhaps cap * tanh(x / cap).
Scaled match_factor_and_cap(Matcher& matcher, const Value& output);

}  // namespace tokenmill::onnx
