#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "model/candidate.h"

namespace tokenmill {

inline bool ranks_before(const Candidate& a, const Candidate& b) {
  return a.score > b.score || (a.score == b.score && a.token < b.token);
}

// Fills `best` with the `count` highest scores, falling, and the lowest id first among equals.
// Tokens that score NaN or minus infinity are left out.
void find_best(std::span<const float> scores, size_t count, std::vector<Candidate>& best);

}  // namespace tokenmill
