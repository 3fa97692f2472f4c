#include "decode/prompt_lookup.h"

#include <algorithm>

namespace tokenmill {
namespace {

// A reply turns from quoting to its own words within a sentence or two.
constexpr float kLearningRate = 0.125F;

}  // namespace

PromptLookup::PromptLookup(size_t shortest_match, bool chained)
    : shortest_match_(shortest_match), chained_(chained) {
  // Where it starts: a match of 2 goes on two times in five, and a match of 12 four times.
  for (size_t size = 0; size <= kLongestMatch; ++size) {
    chances_[size] = static_cast<float>(size) / static_cast<float>(size + 3);
  }
}

bool PromptLookup::follow(std::span<const int32_t> text) {
  if (match_size_ > 0 && text.size() == text_size_ + 1) {
    const float outcome = text.back() == text[match_end_] ? 1 : 0;
    chances_[match_size_] += kLearningRate * (outcome - chances_[match_size_]);
  }
  text_size_ = text.size();
  match_size_ = 0;
  // The longest wins, and among equals the latest.
  for (size_t end = text.size() - 1; end > match_size_ && match_size_ < kLongestMatch; --end) {
    const size_t most = std::min(end, kLongestMatch);
    size_t size = 0;
    while (size < most && text[end - 1 - size] == text[text.size() - 1 - size]) ++size;
    if (size <= match_size_ || size < shortest_match_) continue;
    match_size_ = size;
    match_end_ = end;
  }
  return match_size_ > 0;
}

std::vector<int32_t> PromptLookup::draft(std::span<const int32_t> text,
                                         const DraftLimits& limits) const {
  std::vector<int32_t> draft;
  if (match_size_ == 0) return draft;
  const size_t most = chained_ ? limits.most : std::min(limits.most, tokens_ahead());
  for (float chance = 1; draft.size() < most;) {
    chance *= chances_[std::min(match_size_ + draft.size(), kLongestMatch)];
    if (chance < limits.cost(draft.size()) && draft.size() >= limits.least) break;
    draft.push_back(text[match_end_ + draft.size() % tokens_ahead()]);
  }
  return draft;
}

}  // namespace tokenmill
