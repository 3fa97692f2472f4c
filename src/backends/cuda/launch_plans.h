#pragma once

#include <cstddef>

#include "backends/cuda/device.h"
#include "model/transformer.h"

// How work is cut up for a card. It is all arithmetic on sizes.
namespace tokenmill::cuda {

// Tokens in a step: enough for cuBLASLt to reach its peak.
inline constexpr int kMaxStepTokens = 2048;

// Up to this many rows, a step is decode: it is padded to a bucket, may be a graph, and reads
// quantised weights as they are. Beyond it, expanding them once costs less than another pass.
inline constexpr int kFewRows = 64;

// The rows that a step of so many tokens is padded to.
int bucket_of(int rows);

// Whether the Multiply kernel takes this product, and not cuBLASLt.
bool multiplies_packed(const MatrixLayout& layout, int tokens);

struct MultiplyPlan {
  Launch launch;
  int stages;
  int round_tiles;
  int sums_offset;
  int inputs_offset;
};

MultiplyPlan plan_multiply(const Properties& card, const MatrixLayout& layout, int tokens,
                           int inputs_stride);

// Or 0, if none is wide enough.
int head_width_of(size_t head_size);

Launch plan_split_attention(const Properties& card, const Shape& shape, int rows);

// No launch of it that splits positions has more blocks.
constexpr int max_split_blocks(int multiprocessors) { return 2 * multiprocessors; }

}  // namespace tokenmill::cuda
