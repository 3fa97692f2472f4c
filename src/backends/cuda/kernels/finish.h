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

struct Finish {
  using Call = FinishCall;
  static constexpr int kThreads = kFinishThreads;
  static constexpr int kResidentBlocks = 6;

  TOKENMILL_DEVICE static void run(const Call& call) {
    constexpr int kEach = kFinishOutputs / kThreads;
    const Output& out = call.output;
    const int token = block_index(1);
    const int first = block_index(0) * kFinishOutputs + thread_index();
    wait_at_start();
    float sums[kEach][2] = {};
    TOKENMILL_UNROLL
    for (int i = 0; i < kEach; ++i) {
      const int output = first + i * kThreads;
      if (output >= out.outputs) break;
      const float* sum =
          call.sums[token] + (out.gated ? output / 8 * kTileRows + output % 8 : output);
      sums[i][0] = sum[0];
      if (out.gated) sums[i][1] = sum[8];
    }
    TOKENMILL_UNROLL
    for (int i = 0; i < kEach; ++i) {
      const int output = first + i * kThreads;
      if (output < out.outputs) finish_output(out, token, output, sums[i][0], sums[i][1]);
    }
  }
};

}  // namespace tokenmill::cuda
