#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/activation.h"
#include "model/adapter.h"
#include "model/matrix.h"

namespace tokenmill {

struct Linear {
  MatrixPtr weight;
  std::vector<float> bias;  // empty, or one for each row
};

// One projection with the parts' outputs side by side.
Linear stack(const std::vector<Linear>& parts);

// x * weight / sqrt(mean(x^2) + epsilon) + bias.
struct Norm {
  std::vector<float> weight;
  float epsilon = 0;
  bool centred = false;          // layer norm, which first subtracts x's mean; else RMS norm
  std::vector<float> bias = {};  // empty, or one for each weight
};

// A row for each position, and a column for each pair of values that turns: pair i of a head is
// values i and i + columns. Values past the last pair do not turn.
struct RotaryTables {
  MatrixPtr cos;
  MatrixPtr sin;
};

// Rotary position embedding, with any scaling already in its tables.
struct Rotary {
  RotaryTables tables;
  // LongRoPE. Every position of a sequence uses these once it is longer than `tables` have rows.
  std::optional<RotaryTables> long_tables = {};
  // Empty, or for each pair the part of a grid position that turns it: 0 time, 1 row, 2 column.
  std::vector<uint8_t> axes = {};
};

// Attention to the keys and values in a sequence's CrossMemory, with the model's heads and scale.
struct CrossAttention {
  Norm norm;
  Linear query;
  Linear output;
};

struct Layer {
  Norm attention_norm;
  Linear qkv;  // rows: all query heads, then the key heads, then the value heads
  std::optional<Norm> query_norm;  // of each head, before it turns
  std::optional<Norm> key_norm;
  std::optional<size_t> rotary = 0;  // which of the model's, or none
  size_t window = 0;                 // keys that a query sees, its own included; 0 for all
  Linear attention_output;
  std::optional<Norm> attention_output_norm;  // before the residual sum

  // Without one, the block runs beside attention and reads the same normed input.
  std::optional<Norm> feed_forward_norm;
  Linear gate_up;  // rows: the gate's and then, if the shape is gated, as many that it multiplies
  Linear down;
  std::optional<Norm> feed_forward_output_norm;

  std::optional<CrossAttention> cross_attention = {};  // between attention and the feed-forward
};

struct Shape {
  size_t vocab_size = 0;
  size_t hidden_size = 0;
  size_t feed_forward_size = 0;
  size_t heads = 0;
  size_t kv_heads = 0;
  size_t head_size = 0;
  bool gated = true;  // down(activation(gate) * up), and not down(activation(gate))
};

struct LinearSize {
  size_t outputs;
  size_t inputs;
};

LinearSize size_of(LinearRole role, const Shape& shape);

// A decoder as plain data, whichever files it came from and whichever backend will run it. A cap c
// turns x into c * tanh(x / c), and 0 is none.
struct Transformer {
  Shape shape;
  MatrixPtr embedding;  // null if every step brings its tokens' embeddings
  float embedding_scale = 1;
  MatrixPtr positions;  // null, or for each position a row that is added to the scaled embedding

  std::vector<Rotary> rotaries;
  float qkv_limit = 0;        // QKV's outputs are clamped to this magnitude; 0 for none
  float attention_scale = 0;  // of the scores
  float attention_cap = 0;    // after the scale
  Activation activation = Activation::kSilu;
  float block_scale = 1;  // of attention's and the feed-forward's output, as it joins the residual
  std::vector<Layer> layers;

  Norm final_norm;
  Linear head;
  float logit_scale = 1;
  float logit_cap = 0;  // after the scale

  std::vector<LowRank> low_ranks;  // that are part of the model, and always apply
  std::vector<AdapterSlot> adapter_slots;
};

// Where its rotary tables or learned positions end.
size_t max_positions(const Transformer& model);

bool has_cross_attention(const Transformer& model);

// Fails, naming the part, unless every part fits the shape. Backends rely on these two.
void validate(const Transformer& model);
void validate(const LowRank& update, const Shape& shape, size_t layers);

}  // namespace tokenmill
