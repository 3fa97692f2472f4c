#include "engine/sequence.h"

#include <algorithm>

#include "base/error.h"
#include "engine/scheduler.h"

namespace tokenmill {

void check_token_ids(std::span<const int32_t> tokens, size_t vocab_size) {
  for (const int32_t token : tokens) {
    if (static_cast<size_t>(token) >= vocab_size) {
      fail("the token id {} is outside the vocabulary, 0 to {}", token, vocab_size - 1);
    }
  }
}

Sequence::Sequence(const Sequence& other)
    : scheduler_(other.scheduler_),
      tokens_(other.tokens_),
      spans_(other.spans_),
      cached_(other.cached_),
      ever_cached_(other.ever_cached_),
      long_rotary_(other.long_rotary_),
      guesses_(other.guesses_),
      pages_(other.pages_) {
  scheduler_->share_pages(*this);
}

void Sequence::append(std::span<const int32_t> tokens) {
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
}

void Sequence::truncate(size_t length) noexcept {
  tokens_.resize(std::min(length, tokens_.size()));
  ever_cached_ = std::min(ever_cached_, length);
  // The latest adapters stay active, for whatever takes the place of the tokens removed.
  const auto cut = std::ranges::lower_bound(spans_, length, {}, &Span::first);
  if (cut != spans_.end()) spans_.erase(cut, spans_.end() - 1)->first = length;
  forget_from(length);
}

void Sequence::forget_from(size_t position) noexcept {
  guesses_.clear();
  const RunnerLimits& limits = scheduler_->limits();
  if (position < cached_) {
    const size_t first_held = pages_.windowed.first * limits.page_size;
    const bool has_window = first_held == 0 || first_held + limits.window <= position + 1;
    cached_ = limits.can_truncate && has_window ? position : 0;
  }
  scheduler_->release_spare_pages(*this);
}

void Sequence::set_adapters(std::vector<AdapterPtr> adapters) {
  guesses_.clear();
  if (spans_.empty() || spans_.back().first < ever_cached_) spans_.push_back({ever_cached_, {}});
  spans_.back().adapters = std::move(adapters);
}

void Sequence::keep_as_guesses(size_t count) {
  const std::span last = tokens().last(count);
  guesses_.assign(last.begin(), last.end());
  tokens_.resize(tokens_.size() - count);
  cached_ = ever_cached_ = tokens_.size();
}

bool Sequence::confirm_guess() noexcept {
  if (guesses_.empty() || tokens_.size() != cached_ + 1 || tokens_.back() != guesses_[0])
    return false;
  guesses_.erase(guesses_.begin());
  ever_cached_ = ++cached_;
  return true;
}

PrefixCache::Prefix Sequence::prefix(size_t end) const {
  PrefixCache::Prefix prefix{{long_rotary_}, tokens().first(end)};
  for (const auto& [first, adapters] : spans_) {
    if (first > 0) return {prefix.conditions, tokens().first(std::min(first, end))};
    for (const AdapterPtr& adapter : adapters) prefix.conditions.push_back(adapter->number());
  }
  return prefix;
}

std::pair<std::span<const AdapterPtr>, size_t> Sequence::next_span() const {
  const auto next = std::ranges::upper_bound(spans_, cached_, {}, &Span::first);
  const size_t length = (next == spans_.end() ? tokens_.size() : next->first) - cached_;
  if (next == spans_.begin()) return {{}, length};
  return {next[-1].adapters, length};
}

}  // namespace tokenmill
