#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace tokenmill {

using PageId = uint32_t;

// What the caller binds to a graph's own inputs, beside those that the runner feeds.
struct ExtraInputs {
  const NamedTensors* tensors = nullptr;
  // A tensor whose first dimension is `rows` has a row for each sequence of the caller's batch.
  size_t row = 0;
  size_t rows = 1;
};

// Collects one of a graph's outputs, from each step that runs part of a sequence.
struct OutputTap {
  std::string name;
  std::vector<Tensor> pieces;  // each as a batch of one
};

// One sequence's part in a step.
struct SequenceStep {
  std::span<const int32_t> tokens;  // new, and at least one
  size_t first_position = 0;        // of tokens[0]; the pages hold every earlier position
  std::span<const PageId> pages;    // in order, with room for the new tokens
  std::span<float> logits;          // a row for each of the last few tokens, or none
  ExtraInputs extra_inputs = {};
  OutputTap* tap = nullptr;  // never for logits, keys or values, which every runner can give
};

struct RunnerLimits {
  // Positions in a page. A runner without pages gives max_positions, so that a sequence has one
  // page, and grows a buffer behind that.
  size_t page_size = 0;
  size_t max_step_tokens = 0;  // over all sequences
  size_t max_positions = 0;
  size_t vocab_size = 0;
  // Whether a step may start before the end of what its pages hold. Recurrent state cannot go back,
  // so the engine then replays the sequence from position 0.
  bool can_truncate = true;
};

enum class CachePart { kKeys, kValues };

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

  // The first positions of a layer's cache as the graph has it: [1, KV heads, positions, head
  // size].
  virtual Tensor read_cache(std::span<const PageId> pages, size_t positions, size_t layer,
                            CachePart part) const = 0;

  // Runs a ragged batch: stores its keys and values, and writes the logits that it asks for.
  virtual void run(std::span<const SequenceStep> batch) = 0;
};

}  // namespace tokenmill
