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
      whole_pages_(other.whole_pages_),
      windowed_pages_(other.windowed_pages_) {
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
  const RunnerLimits& limits = scheduler_->limits();
  if (position < cached_) {
    const size_t first_held = windowed_pages_.first * limits.page_size;
    const bool has_window = first_held == 0 || first_held + limits.window <= position + 1;
    cached_ = limits.can_truncate && has_window ? position : 0;
  }
  scheduler_->release_spare_pages(*this);
}

void Sequence::set_adapters(std::vector<AdapterPtr> adapters) {
  if (spans_.empty() || spans_.back().first < ever_cached_) spans_.push_back({ever_cached_, {}});
  spans_.back().adapters = std::move(adapters);
}

std::pair<std::span<const AdapterPtr>, size_t> Sequence::next_span() const {
  const auto next = std::ranges::upper_bound(spans_, cached_, {}, &Span::first);
  const size_t length = (next == spans_.end() ? tokens_.size() : next->first) - cached_;
  if (next == spans_.begin()) return {{}, length};
  return {next[-1].adapters, length};
}

}  // namespace tokenmill
