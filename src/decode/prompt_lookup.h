#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tokenmill {

// How long a draft may be. Past the least, a token is worth drafting if its chance is above its
// cost.
struct DraftLimits {
  size_t least;
  size_t most;
  float full_cost;  // of checking a token late in a draft, in plain steps

  // The first tokens cost less, as their arithmetic is done while the weights arrive.
  static float share_of_full_cost(size_t index) {
    return static_cast<float>(std::min<size_t>(index + 2, 6)) / 6;
  }
  float cost(size_t index) const { return full_cost * share_of_full_cost(index); }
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

  // Links the places in a text that come after the same `width` tokens, and a few others, whose
  // hash is the same. A place is a count of tokens, and 0 is none.
  class Places {
   public:
    explicit Places(size_t width) : width_(width) {}

    // Of a text that has not changed before `first`, which is 0 or the size that it had.
    void add(std::span<const int32_t> text, size_t first);
    size_t before(size_t place) const { return before_[place]; }

   private:
    static constexpr int kHashBits = 12;

    size_t width_;
    std::vector<uint32_t> latest_;  // by hash
    std::vector<uint32_t> before_;
  };

  // Takes the match that ends at `end`, if it is the longest so far.
  void try_match(std::span<const int32_t> text, size_t end);

  size_t shortest_match_;
  bool chained_;
  Places after_token_{1};
  Places after_pair_{2};
  size_t text_size_ = 0;
  int32_t last_token_ = 0;
  size_t match_size_ = 0;  // 0 for none
  size_t match_end_ = 0;
  std::array<float, kLongestMatch + 1> chances_{};  // of the next token, by the match's size
};

}  // namespace tokenmill
