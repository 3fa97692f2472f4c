#pragma once

#include <cstddef>

#include "backends/cpu/layout.h"
#include "model/activation.h"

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
  float* sums;  // [token][panels * format.outputs]
};

// sums[token][output] += inputs[token] . weights[output], for one ribbon.
struct RibbonProduct {
  const std::byte* weights;
  bool int8;
  size_t width;  // of the inputs
  size_t tokens;
  const float* inputs;
  size_t inputs_stride;
  float* sums;
  size_t sums_stride;
};

// A Norm, with its rows padded with zeros to kBlock.
struct NormRows {
  const float* weight;
  const float* bias;  // or null
  float epsilon;
  bool centred;
  size_t size;
};

// The positions of a span that a query sees: one or more.
struct Visible {
  size_t first;
  size_t end;
};

// What some queries have of their results, before each is divided by its sum.
struct PartialAttention {
  float* values;  // [query][head_size padded to kBlock]
  SoftmaxTotals* totals;
};

// The queries that share one KV head, against one span of its positions.
struct AttentionSpan {
  // Rotated, scaled so that scores are powers of 2, and passed through KvFormat::prepare_query.
  const float* const* queries;
  const Visible* visible;  // for each query; neither bound falls from one to the next
  size_t query_count;
  // Where this head's keys start in each of kSpanPages. Any page may stand in for one not seen.
  const std::byte* const* pages;
  const std::byte* const* next_pages;  // kSpanPages to fetch meanwhile
  KvType kv_type;
  size_t head_size;
  float cap;  // of the scores, or 0
  PartialAttention out;
};

// The arithmetic of the forward pass, for one instruction set. Whatever the number of tokens or
// queries in a call, each result is summed in the same order and so has the same bits.
struct Kernels {
  const char* name;
  size_t panel_outputs;
  size_t tile_tokens;
  bool multiplies_pairs;  // of int16, and so attends faster to KV in int16 than in fp16

  void (*multiply_int8)(const Product<ActivationBlock>& product);
  void (*multiply_floats)(const Product<float>& product);
  void (*add_ribbon)(const RibbonProduct& product);
  void (*attend)(const AttentionSpan& span);
  // Adds a span's results to those of the spans before it. `width` is that of a padded head.
  void (*merge)(PartialAttention from, PartialAttention into, size_t queries, size_t width);

  // Writes `blocks` blocks, `stride` apart.
  void (*quantise)(const float* values, size_t blocks, ActivationBlock* out, size_t stride);
  // Both rows are padded with zeros to kBlock, and may be the same.
  void (*normalise)(const float* values, const NormRows& norm, float* out);
  // `rows` is [token][kBlock gates], each followed by kBlock values if gated. A gate becomes its
  // activation, times its value.
  void (*activate)(Activation activation, bool gated, float* rows, size_t tokens);
  // Multiplies `blocks` blocks by `scale`, and caps them unless `cap` is 0.
  void (*scale_and_cap)(float* values, size_t blocks, float scale, float cap);
  // Converts `blocks` blocks, clamping to fp16's finite range.
  void (*to_float16)(const float* values, size_t blocks, Float16* out);
  // Scales a vector to `length` and rounds it, in whole blocks. Returns what a code stands for,
  // which is always finite.
  float (*to_int16)(const float* values, size_t size, float length, int16_t* out);
};

// The best that this processor runs, or those that TOKENMILL_ISA names.
const Kernels& select_kernels();

namespace portable {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx_vnni {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}
namespace neon {
extern const Kernels kKernels;
}

}  // namespace tokenmill::cpu
