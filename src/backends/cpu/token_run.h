#pragma once

#include <cstddef>

#include "model/runner.h"

namespace tokenmill::cpu {

// Consecutive positions of one sequence, and the rows of the step that hold them.
struct TokenRun {
  size_t first_row;
  size_t count;
  size_t first_position;
  const SequenceStep* step;
};

}  // namespace tokenmill::cpu
