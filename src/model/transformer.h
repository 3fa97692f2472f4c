#pragma once

#include <cstddef>
#include <vector>

#include "model/matrix.h"

namespace tokenmill {

struct Linear {
  MatrixPtr weight;
  std::vector<float> bias;  // empty, or one for each row
};

// One projection with the parts' outputs side by side.
Linear stack(const std::vector<Linear>& parts);

// RMS norm: x * weight / sqrt(mean(x^2) + epsilon).
struct Norm {
  std::vector<float> weight;
  float epsilon = 0;
};

// Rotary position embedding. The tables have a row for each position and a column for each pair of
// values that turns; pair i of a head is values i and i + columns.
struct Rotary {
  MatrixPtr cos;
  MatrixPtr sin;
};

struct Layer {
  Norm attention_norm;
  Linear qkv;  // rows: all query heads, then the key heads, then the value heads
  Linear attention_output;
  Norm feed_forward_norm;
  Linear gate_up;  // rows: the gate's, then as many that it multiplies
  Linear down;
};

struct Shape {
  size_t vocab_size = 0;
  size_t hidden_size = 0;
  size_t feed_forward_size = 0;
  size_t heads = 0;
  size_t kv_heads = 0;
  size_t head_size = 0;
};

// A decoder as plain data, whichever files it came from and whichever backend will run it.
struct Transformer {
  Shape shape;
  float attention_scale = 0;
  Rotary rotary;
  MatrixPtr embedding;
  std::vector<Layer> layers;
  Norm final_norm;
  Linear head;
};

// Fails, naming the part, unless every part fits the shape. Backends rely on this.
void validate(const Transformer& model);

}  // namespace tokenmill
