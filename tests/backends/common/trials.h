#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "model/runner.h"
#include "model/transformer.h"

// Models with every variation, and a way to run them, for any Runner.
namespace tokenmill {

// Nothing here is a multiple of a block.
inline constexpr Shape kOddShape = {.vocab_size = 37,
                                    .hidden_size = 40,
                                    .feed_forward_size = 45,
                                    .heads = 4,
                                    .kv_heads = 2,
                                    .head_size = 12};
// It crosses several pages, and a span of attention.
inline constexpr size_t kTrialLength = 137;

std::vector<int32_t> random_tokens(size_t seed, size_t length = kTrialLength);

// Windows that end inside a tile and a span, norms on every part, caps and scales.
Transformer like_gemma(const WeightForm& form);

// Layer norm, blocks side by side, no gate, LongRoPE, a layer that does not turn, and a clamp.
Transformer like_phi(const WeightForm& form);

// For kOddShape, with ranks on both sides of 16 and sites that do not start at a multiple of it.
Adapter random_adapter(size_t seed);

// Who has which adapters in `run_together`, and the rotary regime.
struct Company {
  std::vector<Adapter> own = {};
  std::vector<Adapter> others = {};
  bool long_rotary = false;
  size_t length = kTrialLength;
  std::vector<const CrossMemory*> memories = {};  // none, or one for each text
};

// The sizes of a sequence's steps, repeated until it ends.
using Chunks = std::vector<size_t>;

// Every position's logits for random_tokens(0), run in steps of chunks[0]. Each further entry is
// another text in the same steps, which asks for few logits or none, and whose pages lie among the
// first's.
std::vector<float> run_together(Runner& runner, const std::vector<Chunks>& chunks,
                                const Company& company = {});

}  // namespace tokenmill
