#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "backends/cpu/full_attention.h"
#include "backends/cpu/token_run.h"
#include "model/runner.h"

namespace tokenmill::cpu {

// The keys and values of one input, for each of a decoder's layers.
struct CrossKv final : CrossMemory {
  std::vector<KvBlock> layers;
};

// Attention from a step's tokens to their sequences' memories.
class MemoryAttention {
 public:
  MemoryAttention(const Transformer& model, const Options& options)
      : attention_(model.shape, model.attention_scale, options) {}

  // Replaces the queries by their results. Fails if a sequence has no memory.
  void attend(Team& team, std::span<const TokenRun> runs, size_t layer, const Rows& queries);

 private:
  FullAttention attention_;
  std::vector<FullAttention::Run> joined_;
};

}  // namespace tokenmill::cpu
