#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "model/runner.h"

namespace tokenmill {

class Scheduler;

// Fails, naming the first id that is outside the vocabulary.
void check_token_ids(std::span<const int32_t> tokens, size_t vocab_size);

// The tokens that the model sees, and the KV pages of those that it has run. The tokens are the
// truth: the scheduler runs whichever of them lack KV. A copy shares the pages until it writes.
class Sequence {
 public:
  explicit Sequence(Scheduler& scheduler) : scheduler_(&scheduler) {}
  Sequence(const Sequence& other);
  Sequence(Sequence&& other) noexcept = default;
  Sequence& operator=(const Sequence&) = delete;
  Sequence& operator=(Sequence&&) = delete;
  ~Sequence() { truncate(0); }

  std::span<const int32_t> tokens() const { return tokens_; }
  void append(std::span<const int32_t> tokens);
  void truncate(size_t length) noexcept;
  // Drops the KV from a position on, or all of it if the runner cannot truncate.
  void forget_from(size_t position) noexcept;

 private:
  friend class Scheduler;

  // Fails, naming the first id that is outside the vocabulary.
  void check_token_ids(std::span<const int32_t> tokens, size_t vocab_size);

  Scheduler* scheduler_;
  std::vector<int32_t> tokens_;
  size_t cached_ = 0;  // leading tokens whose KV is in pages_
  std::vector<PageId> pages_;
};

}  // namespace tokenmill
