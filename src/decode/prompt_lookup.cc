#include "decode/prompt_lookup.h"

#include <algorithm>
#include <utility>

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

void PromptLookup::Places::add(std::span<const int32_t> text, size_t first) {
  if (first == 0) latest_.assign(size_t{1} << kHashBits, 0);
  before_.resize(text.size() + 1);
  for (size_t place = std::max(first + 1, width_); place <= text.size(); ++place) {
    uint32_t hash = 0;
    for (const uint32_t token : text.subspan(place - width_, width_)) {
      hash = (hash + token) * 0x9E3779B1U;  // the golden ratio, which spreads it to the top bits
    }
    before_[place] = std::exchange(latest_[hash >> (32 - kHashBits)], place);
  }
}

bool PromptLookup::follow(std::span<const int32_t> text) {
  // Emptied first, so that after a failure the next call starts afresh.
  const size_t known = std::exchange(text_size_, 0);
  const bool goes_on = known > 0 && text.size() == known + 1 && text[known - 1] == last_token_;
  if (const size_t size = std::exchange(match_size_, 0); goes_on && size > 0) {
    const float outcome = text.back() == text[match_end_] ? 1 : 0;
    chances_[size] += kLearningRate * (outcome - chances_[size]);
  }
  if (text.empty()) return false;
  for (Places* places : {&after_token_, &after_pair_}) places->add(text, goes_on ? known : 0);
  text_size_ = text.size();
  last_token_ = text.back();

  // The longest wins, and among equals the latest.
  size_t end = text.size();
  while (match_size_ < kLongestMatch && (end = after_pair_.before(end)) > 0) try_match(text, end);
  if (match_size_ > 1 || shortest_match_ > 1) return match_size_ > 0;
  match_size_ = 0;  // another pair of the same hash may have matched in one token
  end = text.size();
  while (match_size_ == 0 && (end = after_token_.before(end)) > 0) try_match(text, end);
  return match_size_ > 0;
}

void PromptLookup::try_match(std::span<const int32_t> text, size_t end) {
  const size_t most = std::min(end, kLongestMatch);
  size_t size = 0;
  while (size < most && text[end - 1 - size] == text[text.size() - 1 - size]) ++size;
  if (size <= match_size_ || size < shortest_match_) return;
  match_size_ = size;
  match_end_ = end;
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
