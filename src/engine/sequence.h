#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/media_log.h"
#include "engine/page_table.h"
#include "engine/prefix_cache.h"
#include "model/runner.h"

namespace tokenmill {

class Scheduler;

// Fails, naming the first id from `first` on that is outside the vocabulary and in no span.
void check_token_ids(std::span<const int32_t> tokens, std::span<const EmbeddedSpan> spans,
                     size_t vocab_size, size_t first = 0);

// The tokens that the model sees, and the KV pages of those that it has run. The tokens are the
// truth: the scheduler runs whichever of them lack KV. A copy shares the pages until it writes.
class Sequence {
 public:
  explicit Sequence(Scheduler& scheduler);
  Sequence(const Sequence& other);
  Sequence(Sequence&& other) noexcept = default;
  Sequence& operator=(const Sequence&) = delete;
  Sequence& operator=(Sequence&&) = delete;
  ~Sequence() { truncate(0); }

  std::span<const int32_t> tokens() const { return tokens_; }
  size_t due_tokens() const { return tokens_.size() - cached_; }  // that lack KV
  // How many of them the latest run found in the prefix cache.
  size_t found() const { return found_; }
  // The tokens that stand for media.
  std::span<const EmbeddedSpan> embedded() const { return media_.spans(); }
  const MediaLog& media() const { return media_; }
  void append(std::span<const int32_t> tokens);
  // So that appending this many cannot fail.
  void make_room(size_t tokens);
  // The first `count` of the prompt's tokens, which hold all its spans.
  void append(const EncodedPrompt& prompt, size_t count = SIZE_MAX);
  // Some of its positions, as a prompt that would put them back.
  EncodedPrompt slice(size_t first, size_t end) const;
  void truncate(size_t length) noexcept;
  // Drops the KV from a position on, or all of it if the runner cannot go on from there.
  void forget_from(size_t position) noexcept;
  // For the tokens that have not run yet. The others keep theirs, also if they must run again.
  void set_adapters(std::vector<AdapterPtr> adapters);
  // A change drops the KV, which may have come from the old salt's part of the prefix cache.
  void set_cache_salt(const std::string& salt);
  const std::string& cache_salt() const { return salt_; }

  // Takes back the last tokens, which have run, but keeps their KV in case they come again.
  void keep_as_guesses(size_t count);
  // Whether the one token that lacks KV is the next guess. If so, it has the guess's KV now.
  bool confirm_guess() noexcept;

 private:
  friend class Resumer;
  friend class Saver;
  friend class Scheduler;

  // The adapters of the positions from `first` to the next span's.
  struct Span {
    size_t first = 0;
    std::vector<AdapterPtr> adapters;
  };

  // Whether the windowed pages have all that a token at this position looks at.
  bool has_window_at(size_t position) const;
  // The adapters of the first position without KV, and how many tokens they last for.
  std::pair<std::span<const AdapterPtr>, size_t> next_span() const;
  // Up to `end` of the first tokens: those that have the same adapters.
  PrefixCache::Prefix prefix(size_t end) const;

  static inline std::atomic<uint64_t> made = 0;

  Scheduler* scheduler_;
  uint64_t number_ = made++;  // a copy is as old as its original
  std::vector<int32_t> tokens_;
  MediaLog media_;
  std::string salt_;
  std::vector<Span> spans_;  // no adapters before the first
  size_t cached_ = 0;        // leading tokens whose KV is in the pages
  size_t ever_cached_ = 0;   // leading tokens that have run, though their KV may be gone
  size_t found_ = 0;
  bool long_rotary_ = false;  // of that KV
  // A file can say anything, so its KV stays out of the prefix cache.
  bool has_imported_kv_ = false;
  std::vector<int32_t> guesses_;  // that may follow the cached tokens, and have KV too
  HeldKv pages_;
};

}  // namespace tokenmill
