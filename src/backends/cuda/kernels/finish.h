#pragma once

#include "backends/cuda/kernels/common.h"

namespace tokenmill::cuda {

TOKENMILL_DEVICE float activate(Activation activation, float x) {
  if (activation == Activation::kGelu) return 0.5F * x * erfcf(-0.70710678F * x);
  // (1 + tanh(y)) / 2 is the sigmoid of 2y.
  const float slope = activation == Activation::kSilu ? 1 : 1.59576912F * (1 + 0.044715F * x * x);
  return x * sigmoid(x * slope);
}

// `row` is the source's, in which all the gates come first.
TOKENMILL_DEVICE float with_extras(const Output& out, int token, int row, float sum) {
  if (out.bias) sum += out.bias[row];
  if (out.updates.data) {
    sum += out.updates[token][row];
    out.updates[token][row] = 0;
  }
  return sum;
}

// `other` is the sum of the row that a gate multiplies.
TOKENMILL_DEVICE void finish_output(const Output& out, int token, int output, float sum,
                                    float other) {
  sum = with_extras(out, token, output, sum) * out.scale;
  if (out.kind == Output::Kind::kAdd) {
    add_later(out.floats[token] + output, sum);
  } else if (out.kind == Output::Kind::kStore) {
    out.floats[token][output] = out.cap == 0 ? sum : soft_cap(sum, out.cap);
  } else {
    if (out.kind == Output::Kind::kActivate) sum = activate(out.activation, sum);
    if (out.gated) sum *= with_extras(out, token, out.outputs + output, other);
    out.halves[token][output] = to_half(sum, out.bfloat);
  }
}

// A thread takes 8 neighbouring outputs, which is half of a gated tile.
class Finish {
 public:
  using Call = FinishCall;
  static constexpr int kThreads = kFinishThreads;
  static constexpr int kResidentBlocks = 4;

  TOKENMILL_DEVICE static void run(const Call& call) {
    const Output& out = call.output;
    const int token = block_index(1);
    const int first = block_index(0) * kFinishOutputs + thread_index() * kEach;
    wait_at_start();
    if (first >= out.outputs) return;
    float sums[kEach];
    float others[kEach] = {};
    read(call, token, out.gated ? 2 * first : first, sums);
    if (out.gated) read(call, token, 2 * first + kEach, others);
    const bool plain = !out.bias && !out.updates.data && first + kEach <= out.outputs;
    if (plain && out.kind == Output::Kind::kActivate) {
      Four<uint32_t> pairs;
      TOKENMILL_UNROLL
      for (int i = 0; i < kEach; ++i)
        sums[i] = activate(out.activation, sums[i]) * (out.gated ? others[i] : 1);
      TOKENMILL_UNROLL
      for (int i = 0; i < kEach; i += 2)
        pairs.at[i / 2] = to_pair(sums[i], sums[i + 1], out.bfloat);
      return store(out.halves[token] + first, pairs);
    }
    TOKENMILL_UNROLL
    for (int i = 0; i < kEach; ++i) {
      if (first + i < out.outputs) finish_output(out, token, first + i, sums[i], others[i]);
    }
  }

 private:
  static constexpr int kEach = kFinishOutputs / kThreads;

  TOKENMILL_DEVICE static void read(const Call& call, int token, int first, float (&to)[kEach]) {
    if (call.bfloat_sums) {
      const Rows<uint16_t> halves = {reinterpret_cast<uint16_t*>(call.sums.data), call.sums.stride};
      const auto [pairs] = load<Four<uint32_t>>(halves[token] + first);
      TOKENMILL_UNROLL
      for (int i = 0; i < kEach; ++i)
        to[i] = float_from(i % 2 == 0 ? pairs[i / 2] << 16 : pairs[i / 2] & 0xFFFF0000);
    } else {
      const Four<float> fours[] = {load<Four<float>>(call.sums[token] + first),
                                   load<Four<float>>(call.sums[token] + first + 4)};
      TOKENMILL_UNROLL
      for (int i = 0; i < kEach; ++i) to[i] = fours[i / 4].at[i % 4];
    }
  }
};

}  // namespace tokenmill::cuda
