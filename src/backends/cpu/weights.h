#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/low_rank.h"
#include "backends/cpu/options.h"
#include "backends/cpu/packed_linear.h"
#include "base/os/virtual_memory.h"
#include "model/transformer.h"

namespace tokenmill::cpu {

inline NormRows rows_of(const Norm& padded, size_t size) {
  return {padded.weight.data(), padded.bias.empty() ? nullptr : padded.bias.data(), padded.epsilon,
          padded.centred, size};
}

// What attention needs to know of a layer.
struct AttentionLayer {
  size_t index;
  std::optional<Norm> query_norm;
  std::optional<Norm> key_norm;
  std::optional<size_t> rotary;
  size_t window;
};

// The projection with which a block ends, and the norm of its output.
struct BlockOutput {
  PackedLinear linear;
  std::optional<Norm> norm;
};

struct FeedForward {
  Norm norm;
  PackedLinear gate_up;
  BlockOutput down;
  bool beside_attention;  // it reads the residual as it was before attention's output joined
};

struct PackedCrossAttention {
  Norm norm;
  PackedLinear query;
  BlockOutput output;
};

struct PackedLayer {
  Norm attention_norm;
  PackedLinear qkv;
  AttentionLayer attention;
  BlockOutput attention_output;
  FeedForward feed_forward;
  std::optional<PackedCrossAttention> cross_attention;
};

// A transformer's weights as the kernels read them. Norms are padded to kBlock.
struct Weights {
  Weights(const Transformer& model, const Options& options);

  // The updates must be valid.
  PackedAdapter pack_adapter(std::span<const LowRank> updates) const;

  VirtualMemory memory;
  std::vector<PackedLayer> layers;
  Norm final_norm;
  PackedLinear head;
  OwnUpdates own_updates;
};

// What Weights would take. It reads the scales, and fp32 weights while they might be narrowed.
size_t packed_bytes(const Transformer& model, const Options& options);

}  // namespace tokenmill::cpu
