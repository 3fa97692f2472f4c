#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "model/matrix.h"
#include "model/runner.h"
#include "model/transformer.h"

namespace tokenmill {

// What one token of a step brings to a Transformer's layers, on any backend.
class TokenInput {
 public:
  TokenInput(const SequenceStep& step, size_t index) : step_(&step), index_(index) {}

  size_t position() const { return step_->first_position + index_; }

  // The step's own row if it has one, and else the table's, scaled.
  void read_embedding(const Matrix* table, float scale, std::span<float> values) const;
  // The cosine of each pair, and then the sines.
  void read_angles(const Rotary& rotary, float* angles) const;

 private:
  const SequenceStep* step_;
  size_t index_;
};

}  // namespace tokenmill
