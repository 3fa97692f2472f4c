#pragma once

#include "backends/cuda/kernels/common.h"

namespace tokenmill::cuda {

// Normalises rows with a whole block. It reads the weights at once, since they come from far
// memory and need not wait for earlier kernels.
class RowNormaliser {
 public:
  TOKENMILL_DEVICE explicit RowNormaliser(const NormView& norm) : norm_(norm) {
    for_each_part(
        [&](int part, int first) { weights_[part] = load<Four<float>>(norm.weight + first); });
  }

  // Calls put(first, values) for each four of the row, and uses kNormSharedBytes of `scratch`.
  template <class Put>
  TOKENMILL_DEVICE void run(const float* row, float* scratch, const Put& put) const {
    Four<float> values[kParts] = {};
    for_each_part([&](int part, int first) { values[part] = load<Four<float>>(row + first); });
    float sum = 0;
    float squares = 0;
    TOKENMILL_UNROLL
    for (int i = 0; i < 4 * kParts; ++i) {
      const float value = values[i / 4].at[i % 4];
      sum += value;
      squares += value * value;
    }
    sum = warp_sum(sum);
    squares = warp_sum(squares);
    if (lane_index() == 0) {
      scratch[warp_index()] = sum;
      scratch[kWarps + warp_index()] = squares;
    }
    sync_block();
    const Moments moments(norm_, total(scratch), total(scratch + kWarps));
    for_each_part([&](int part, int first) {
      Four<float> normed = norm_.bias ? load<Four<float>>(norm_.bias + first) : Four<float>{};
      TOKENMILL_UNROLL
      for (int i = 0; i < 4; ++i)
        normed.at[i] += moments.apply(values[part].at[i], weights_[part].at[i]);
      put(first, normed);
    });
  }

 private:
  static constexpr int kWarps = kNormThreads / kWarp;
  static constexpr int kParts = kMaxNormSize / (4 * kNormThreads);

  template <class Visit>
  TOKENMILL_DEVICE void for_each_part(const Visit& visit) const {
    TOKENMILL_UNROLL
    for (int part = 0; part < kParts; ++part) {
      const int first = 4 * (part * kNormThreads + thread_index());
      if (first / kRowPadding * kRowPadding < norm_.size) visit(part, first);
    }
  }

  TOKENMILL_DEVICE static float total(const float* of_warps) {
    float sum = 0;
    TOKENMILL_UNROLL
    for (int first = 0; first < kWarps; first += 4) {
      const auto [at] = load<Four<float>>(of_warps + first);
      sum += (at[0] + at[1]) + (at[2] + at[3]);
    }
    return sum;
  }

  const NormView& norm_;
  Four<float> weights_[kParts];
};

TOKENMILL_DEVICE const float* row_of(const NormedRows& rows, int token) {
  return rows.values[rows.picked ? rows.picked[token] : token];
}

TOKENMILL_DEVICE void store_halves(uint16_t* to, const Four<float>& values, bool bfloat) {
  store(to, TwoWords{{to_pair(values.at[0], values.at[1], bfloat),
                      to_pair(values.at[2], values.at[3], bfloat)}});
}

struct Normalise {
  using Call = NormaliseCall;
  static constexpr int kThreads = kNormThreads;
  static constexpr int kResidentBlocks = 2;

  TOKENMILL_DEVICE static void run(const Call& call) {
    const int token = block_index(0);
    const RowNormaliser normaliser(call.input.norm);
    const float* row = row_of(call.input, token);
    wait_at_start();
    normaliser.run(row, reinterpret_cast<float*>(shared_memory()),
                   [&](int first, const Four<float>& normed) {
                     if (call.halves.data)
                       return store_halves(call.halves[token] + first, normed, call.bfloat);
                     auto sums = load<Four<float>>(call.sums[token] + first);
                     TOKENMILL_UNROLL
                     for (int i = 0; i < 4; ++i) sums.at[i] += normed.at[i] * call.scale;
                     store(call.sums[token] + first, sums);
                   });
  }
};

}  // namespace tokenmill::cuda
