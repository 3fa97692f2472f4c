#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "model/candidate.h"
#include "model/search_options.h"

namespace tokenmill {

// `logits` after min_length, repetition_penalty and no_repeat_ngram_size, for a row of `tokens`.
// The result is `logits` itself if none applies, and otherwise lies in `buffer`.
std::span<const float> penalise(std::span<const float> logits, std::span<const int32_t> tokens,
                                std::span<const int32_t> eos_ids, const SearchOptions& options,
                                std::vector<float>& buffer);

// How many of the best logits to take, up to `most`, so that the `reach` best after the penalties
// are likely to be among them. 0 if that needs them all.
size_t best_count_for(size_t reach, size_t most, size_t eos_count, const SearchOptions& options);

// Turns some of the best logits into the `reach` best after the penalties. False if they do not
// settle which those are. Once `buffer` has grown, the time does not depend on vocab_size.
bool penalise_best(std::vector<Candidate>& best, size_t reach, size_t vocab_size,
                   std::span<const int32_t> tokens, std::span<const int32_t> eos_ids,
                   const SearchOptions& options, std::vector<float>& buffer);

}  // namespace tokenmill
