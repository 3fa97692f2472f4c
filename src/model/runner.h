#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tokenmill {

using PageId = uint32_t;

// One sequence's part in a step.
struct SequenceStep {
  std::span<const int32_t> tokens;  // new, and at least one
  size_t first_position = 0;        // of tokens[0]; the pages hold every earlier position
  std::span<const PageId> pages;    // in order, with room for the new tokens
  std::span<float> logits;          // a row for each of the last few tokens, or none
};

struct RunnerLimits {
  size_t page_size = 0;        // positions in a page
  size_t max_step_tokens = 0;  // over all sequences
  size_t max_positions = 0;
  size_t vocab_size = 0;
};

// A model on a backend. The engine decides which pages a sequence holds; the runner owns their
// bytes. Calls come from one thread at a time.
class Runner {
 public:
  virtual ~Runner() = default;

  virtual RunnerLimits limits() const = 0;

  // Ids are small and dense: the engine always adds the lowest that is free.
  virtual void add_page(PageId page) = 0;
  virtual void remove_page(PageId page) noexcept = 0;
  virtual void copy_page(PageId from, PageId to) = 0;

  // Runs a ragged batch: stores its keys and values, and writes the logits that it asks for.
  virtual void run(std::span<const SequenceStep> batch) = 0;
};

}  // namespace tokenmill
