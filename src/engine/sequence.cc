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
      cached_(other.cached_),
      pages_(other.pages_) {
  scheduler_->share_pages(*this);
}

void Sequence::append(std::span<const int32_t> tokens) {
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
}

void Sequence::truncate(size_t length) noexcept {
  tokens_.resize(std::min(length, tokens_.size()));
  forget_from(length);
}

void Sequence::forget_from(size_t position) noexcept {
  if (position < cached_) cached_ = scheduler_->limits().can_truncate ? position : 0;
  scheduler_->release_spare_pages(*this);
}

}  // namespace tokenmill
