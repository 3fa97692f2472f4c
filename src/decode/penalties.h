#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/search_options.h"

namespace tokenmill {

// `logits` after min_length, repetition_penalty and no_repeat_ngram_size, for a row of `tokens`.
// The result is `logits` itself if none applies, and otherwise lies in `buffer`.
std::span<const float> penalise(std::span<const float> logits, std::span<const int32_t> tokens,
                                std::span<const int32_t> eos_ids, const SearchOptions& options,
                                std::vector<float>& buffer);

}  // namespace tokenmill
