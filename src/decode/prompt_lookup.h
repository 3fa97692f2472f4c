#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tokenmill {

// How long a draft may be, and how likely its last token must be to get past the least.
struct DraftLimits {
  size_t least;
  size_t most;
  float chance;
};

// Guesses that a text goes on as it did where its last tokens came before. Whether a guess would
// have been right shows a step later, drafted or not, so it learns its chances at no cost.
class PromptLookup {
 public:
  PromptLookup(size_t shortest_match, bool chained);

  // Call it as each token arrives. Returns whether the end of the text came before.
  bool follow(std::span<const int32_t> text);
  // For the text that `follow` saw last.
  std::vector<int32_t> draft(std::span<const int32_t> text, const DraftLimits& limits) const;
  // How many tokens of a draft come from the text, and not from the draft itself.
  size_t tokens_ahead() const { return text_size_ - match_end_; }

 private:
  // A longer match says no more about what follows.
  static constexpr size_t kLongestMatch = 16;

  size_t shortest_match_;
  bool chained_;
  size_t text_size_ = 0;
  size_t match_size_ = 0;  // 0 for none
  size_t match_end_ = 0;
  std::array<float, kLongestMatch + 1> chances_{};  // of the next token, by the match's size
};

}  // namespace tokenmill
