#pragma once

#include <vector>

#include "model/transformer.h"

namespace tokenmill {

// The body of an encoder for images or speech: a decoder's layers, in which every token sees every
// other. Its tokens come as rows that already hold their positions, so no layer turns its heads,
// norms them or has a window, and each has a feed-forward norm.
struct Encoder {
  Shape shape;  // without a vocabulary
  float attention_scale = 0;
  Activation activation = Activation::kGelu;
  std::vector<Layer> layers;
  Norm final_norm;
};

// Fails, naming the part, unless every part fits the shape. Backends rely on this.
void validate(const Encoder& encoder);

}  // namespace tokenmill
