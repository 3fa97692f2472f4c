#include "engine/sequence.h"

#include <algorithm>

#include "base/error.h"
#include "base/out_of_memory.h"
#include "engine/scheduler.h"
#include "engine/spans.h"

namespace tokenmill {

void check_token_ids(std::span<const int32_t> tokens, std::span<const EmbeddedSpan> spans,
                     size_t vocab_size, size_t first) {
  for (size_t at = first; at < tokens.size(); ++at) {
    if (static_cast<size_t>(tokens[at]) >= vocab_size && spans_within(spans, at, at + 1).empty()) {
      fail("the token id {} is outside the vocabulary, 0 to {}", tokens[at], vocab_size - 1);
    }
  }
}

Sequence::Sequence(Scheduler& scheduler)
    : scheduler_(&scheduler), media_(scheduler.limits().embedding_size) {}

Sequence::Sequence(const Sequence& other)
    : scheduler_(other.scheduler_),
      number_(other.number_),
      tokens_(other.tokens_),
      media_(other.media_),
      salt_(other.salt_),
      spans_(other.spans_),
      cached_(other.cached_),
      ever_cached_(other.ever_cached_),
      long_rotary_(other.long_rotary_),
      has_imported_kv_(other.has_imported_kv_),
      guesses_(other.guesses_),
      pages_(other.pages_) {
  scheduler_->share_pages(*this);
}

void Sequence::append(std::span<const int32_t> tokens) {
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
}

void Sequence::make_room(size_t tokens) { reserve_more(tokens_, tokens); }

void Sequence::append(const EncodedPrompt& prompt, size_t count) {
  const CrossMemory* memory = media_.memory();
  media_.append(prompt, tokens_.size());
  append(std::span(prompt.tokens).first(std::min(count, prompt.tokens.size())));
  if (!prompt.spans.empty() || prompt.adapter) guesses_.clear();
  if (media_.memory() != memory) forget_from(0);
}

EncodedPrompt Sequence::slice(size_t first, size_t end) const {
  EncodedPrompt prompt = media_.slice(first, end);
  const std::span part = tokens().subspan(first, end - first);
  prompt.tokens.assign(part.begin(), part.end());
  return prompt;
}

void Sequence::truncate(size_t length) noexcept {
  const CrossMemory* memory = media_.memory();
  media_.truncate(length);
  tokens_.resize(std::min(length, tokens_.size()));
  ever_cached_ = std::min(ever_cached_, length);
  // The latest adapters stay active, for whatever takes the place of the tokens removed.
  const auto cut = std::ranges::lower_bound(spans_, length, {}, &Span::first);
  if (cut != spans_.end()) spans_.erase(cut, spans_.end() - 1)->first = length;
  forget_from(media_.memory() == memory ? length : 0);
}

bool Sequence::has_window_at(size_t position) const {
  const RunnerLimits& limits = scheduler_->limits();
  const size_t first_held = pages_.windowed.first * limits.page_size;
  return first_held == 0 || first_held + limits.window <= position + 1;
}

void Sequence::forget_from(size_t position) noexcept {
  guesses_.clear();
  if (position < cached_) {
    cached_ = scheduler_->limits().can_truncate && has_window_at(position) ? position : 0;
  }
  if (cached_ == 0) has_imported_kv_ = false;
  scheduler_->release_spare_pages(*this);
}

void Sequence::set_adapters(std::vector<AdapterPtr> adapters) {
  guesses_.clear();
  if (spans_.empty() || spans_.back().first < ever_cached_) spans_.push_back({ever_cached_, {}});
  spans_.back().adapters = std::move(adapters);
}

void Sequence::set_cache_salt(const std::string& salt) {
  if (std::exchange(salt_, salt) != salt) forget_from(0);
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
  if (has_imported_kv_) return {};
  PrefixCache::Prefix prefix{{long_rotary_, salt_.size()}, tokens().first(end)};
  prefix.conditions.insert(prefix.conditions.end(), salt_.begin(), salt_.end());
  for (const auto& [first, adapters] : spans_) {
    if (first > 0) {
      prefix.tokens = tokens().first(std::min(first, end));
      break;
    }
    for (const AdapterPtr& adapter : adapters) prefix.conditions.push_back(adapter->number());
  }
  media_.qualify(prefix);
  return prefix;
}

std::pair<std::span<const AdapterPtr>, size_t> Sequence::next_span() const {
  const auto next = std::ranges::upper_bound(spans_, cached_, {}, &Span::first);
  const size_t end = next == spans_.end() ? tokens_.size() : next->first;
  const size_t length = std::min(end, media_.end_of_turn(cached_)) - cached_;
  if (next == spans_.begin()) return {{}, length};
  return {next[-1].adapters, length};
}

}  // namespace tokenmill
