#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "backends/cuda/packed_matrix.h"
#include "model/transformer.h"
#include "model/updates.h"

namespace tokenmill::cuda {

struct PackedLinear {
  PackedMatrix matrix;
  const float* bias;  // or null
  LinearSize size;
  size_t layer;  // with the role, how adapters name it
  LinearRole role;
};

// The projection with which a block ends, and any norm of its output.
struct BlockOutput {
  PackedLinear linear;
  NormView norm;
};

// What attention needs to know of a layer.
struct AttentionLayer {
  size_t index;
  NormView query_norm;
  NormView key_norm;
  std::optional<size_t> rotary;
  size_t window;
};

struct FeedForward {
  NormView norm;
  PackedLinear gate_up;
  BlockOutput down;
  bool beside_attention;  // it reads the residual as it was before attention's output joined
};

struct PackedLayer {
  NormView attention_norm;
  PackedLinear qkv;
  AttentionLayer attention;
  BlockOutput attention_output;
  FeedForward feed_forward;
};

// Both in the type of their projection's inputs. A has as many rows as B has padded columns.
struct PackedUpdate {
  Site site;
  PackedMatrix a;  // with no tiles at rank 0
  PackedMatrix b;
};

using PackedAdapter = UpdateSet<PackedUpdate>;

// A transformer's weights on the card.
class Weights {
 public:
  Weights(const Gpu& gpu, const Transformer& model);

  // The updates must be valid.
  PackedAdapter pack_adapter(std::span<const LowRank> updates) const;

  std::vector<PackedLayer> layers;
  NormView final_norm;
  PackedLinear head;
  PackedAdapter fixed_updates;
  PackedAdapter fallbacks;  // each gives way to an adapter that has its site

 private:
  const float* hold(std::vector<float> values);
  NormView hold(const std::optional<Norm>& norm);
  const PackedLinear& linear_at(const Site& site) const;

  const Gpu& gpu_;
  std::vector<Buffer> vectors_;
};

// Those of its projections: each layer's four, and then the head.
std::vector<MatrixLayout> layouts_of(const Transformer& model);

}  // namespace tokenmill::cuda
