#pragma once

#include <span>

namespace tokenmill {

// The sum of e^(score - best), within a millionth, where no score is above `best`. NaN if any
// difference is.
double total_weight(std::span<const float> scores, float best);

}  // namespace tokenmill
