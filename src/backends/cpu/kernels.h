#pragma once

#include <cstddef>

#include "backends/cpu/layout.h"

namespace tokenmill::cpu {

// sums[token][output] = inputs[token] . weights[output], for some consecutive panels.
template <class Input>
struct Product {
  const std::byte* weights;  // the whole matrix
  const PanelFormat& format;
  size_t first_panel;
  size_t panels;
  size_t blocks;
  const Input* inputs;  // floats are [token][blocks * kBlock]
  size_t tokens;
  bool few_tokens;  // whether the step has no more than kFewTokens, and so small tiles
  float* sums;      // [token][panels * format.outputs]
};

// The queries that share one KV head, against one span of its positions.
struct AttentionSpan {
  const float* const* queries;  // rotated and scaled
  const size_t* visible;        // for each query, how many of the positions it sees: 1 or more
  size_t query_count;
  const std::byte* const* pages;  // where this head's keys start, in each page of the span
  FloatType kv_type;
  size_t head_size;
  float* values;  // out: [query][head_size padded to kBlock]
  SoftmaxTotals* totals;
};

// The arithmetic of the forward pass, for one instruction set. Whatever the number of tokens or
// queries in a call, each result is summed in the same order and so has the same bits.
struct Kernels {
  const char* name;
  size_t panel_outputs;
  size_t tile_tokens;

  void (*multiply_int8)(const Product<ActivationBlock>& product);
  void (*multiply_floats)(const Product<float>& product);
  void (*attend)(const AttentionSpan& span);

  // Writes `blocks` blocks, `stride` apart.
  void (*quantise)(const float* values, size_t blocks, ActivationBlock* out, size_t stride);
  // RMS norm of `size` values. All three rows are padded with zeros to kBlock.
  void (*normalise)(const float* values, const float* weight, float epsilon, size_t size,
                    float* out);
  // `rows` is [token][kBlock gates, kBlock values]. Each gate becomes silu(gate) * value.
  void (*gate)(float* rows, size_t tokens);
  // Converts `blocks` blocks, clamping to fp16's finite range.
  void (*to_float16)(const float* values, size_t blocks, Float16* out);
};

// The best that this processor runs, or those that TOKENMILL_ISA names.
const Kernels& select_kernels();

namespace portable {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}

}  // namespace tokenmill::cpu
