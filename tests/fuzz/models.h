#pragma once

#include <vector>

#include "model/config.h"
#include "model/transformer.h"

namespace tokenmill::fuzz {

// Of the one layer that the seeds' adapters are for.
inline constexpr Shape kTinyShape{.vocab_size = 5,
                                  .hidden_size = 4,
                                  .feed_forward_size = 3,
                                  .heads = 2,
                                  .kv_heads = 2,
                                  .head_size = 2};

// As a backend would, but only a few rows of each matrix, at its end.
void read_weights(const std::vector<LowRank>& updates);

// Recognises a GenAI folder's graphs or reads a checkpoint, and then reads the weights.
void read_model(const Config& config);

}  // namespace tokenmill::fuzz
