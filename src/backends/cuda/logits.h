#pragma once

#include <cstddef>
#include <span>

#include "backends/cuda/scratch.h"
#include "backends/cuda/step.h"

namespace tokenmill::cuda {

// Up to kFewRows rows of logits on the card, and their way to the caller.
class Logits {
 public:
  struct Memory {
    Memory(Scratch& scratch, size_t vocab_size);

    Rows<float> logits;
    uint64_t* kept[2];  // by one round of selection, for the next
  };

  Logits(const Gpu& gpu, Scratch& scratch, size_t vocab_size);

  Rows<float> rows() const { return memory_.logits; }

  // The most candidates that any of these asks for, or 0.
  static int best_count(std::span<const Answer> answers);

  // Launches the search for each row's best, which the card writes straight to the host.
  void select(int rows, int best_count) const;

  // Waits for the card, and gives each answer its row or its best.
  void deliver(std::span<const Answer> answers) const;

 private:
  const Gpu& gpu_;
  Memory memory_;
  Buffer best_;
};

}  // namespace tokenmill::cuda
