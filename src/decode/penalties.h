#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "model/candidate.h"
#include "model/search_options.h"

namespace tokenmill {

// Amounts to add to the scores of some tokens, all of which are in the vocabulary.
using Biases = std::span<const Candidate>;

// OpenAI's logit_bias, frequency_penalty and presence_penalty, for one reply.
class ReplyBiases {
 public:
  ReplyBiases(std::vector<Candidate> fixed, float frequency_penalty, float presence_penalty);

  // The reply has gained `token`.
  void count(int32_t token);
  // Valid until the next count.
  Biases get() const { return biases_; }

 private:
  struct Seen {
    size_t index;  // in biases_
    size_t times = 0;
  };

  std::vector<Candidate> biases_;
  std::unordered_map<int32_t, Seen> seen_;
  float frequency_penalty_;
  float presence_penalty_;
};

// `logits` after repetition_penalty, `biases`, no_repeat_ngram_size and min_length, for a row of
// `tokens`.
// The result is `logits` itself if none applies, and otherwise lies in `buffer`.
std::span<const float> penalise(std::span<const float> logits, std::span<const int32_t> tokens,
                                std::span<const int32_t> eos_ids, const SearchOptions& options,
                                std::vector<float>& buffer, Biases biases = {});

// How many of the best logits to take, up to `most`, so that the `reach` best after the penalties
// are likely to be among them. 0 if that needs them all.
size_t best_count_for(size_t reach, size_t most, size_t eos_count, const SearchOptions& options,
                      Biases biases = {});

// Turns some of the best logits into the `reach` best after the penalties. False if they do not
// settle which those are. Once `buffer` has grown, the time does not depend on vocab_size.
bool penalise_best(std::vector<Candidate>& best, size_t reach, size_t vocab_size,
                   std::span<const int32_t> tokens, std::span<const int32_t> eos_ids,
                   const SearchOptions& options, std::vector<float>& buffer, Biases biases = {});

}  // namespace tokenmill
