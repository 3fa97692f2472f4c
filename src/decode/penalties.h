#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "model/search_options.h"

namespace tokenmill {

// What the penalties read of a row.
struct History {
  std::span<const int32_t> tokens;  // the prompt too
  size_t length;                    // as min_length counts it: with any padding
  std::span<const int32_t> eos_ids;
};

// `logits` after min_length, repetition_penalty and no_repeat_ngram_size. The result is `logits`
// itself if none applies, and otherwise lies in `buffer`.
std::span<const float> penalise(std::span<const float> logits, const History& history,
                                const SearchOptions& options, std::vector<float>& buffer);

}  // namespace tokenmill
