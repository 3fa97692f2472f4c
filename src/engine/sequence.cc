#include "engine/sequence.h"

#include <algorithm>

#include "engine/scheduler.h"

namespace tokenmill {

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
  cached_ = std::min(length, cached_);
  scheduler_->release_spare_pages(*this);
}

}  // namespace tokenmill
