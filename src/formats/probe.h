#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "base/team.h"
#include "model/transformer.h"

namespace tokenmill {

// Twice as many tokens gain 5% in divergence, and make loading half as slow again.
inline constexpr size_t kProbeTokens = 16;
// They make two sequences, one after the other.
inline constexpr size_t kProbeLength = 8;

// One input's value for each token.
using Channel = std::array<float, kProbeTokens>;
using Samples = std::vector<Channel>;

// What each of a layer's projections was given.
struct LayerSamples {
  Samples qkv;
  Samples attention_output;
  Samples gate_up;
  Samples down;
};

// Shows what a model's projections are typically given, by running a few arbitrary tokens through
// it. Which inputs are large hardly depends on the text, so this pass is a rough one: it has no
// rotation, windows, caps or cross-attention. It uses only arithmetic that every processor rounds
// alike.
class Probe {
 public:
  // One sequence starts with `bos`, and the other, like some prompts, without it.
  Probe(const Transformer& model, size_t bos);

  // For each layer in turn.
  LayerSamples run(const Layer& layer, Team& team);
  // After the last.
  Samples head_input() const;

 private:
  Samples attend(const Layer& layer, Samples qkv) const;
  Samples activate(Samples gate_up) const;
  void join(Samples output, const std::optional<Norm>& norm);

  const Transformer& model_;
  Samples residual_;
};

}  // namespace tokenmill
