#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/prefix_cache.h"
#include "model/media_encoder.h"
#include "model/runner.h"

namespace tokenmill {

// What a sequence's prompts brought beside their tokens, kept so that any part can run again.
class MediaLog {
 public:
  // `width` is that of an embedding.
  explicit MediaLog(size_t width) : width_(width) {}

  // With their places in the sequence.
  std::span<const EmbeddedSpan> spans() const { return spans_; }
  // The latest. Every position attends to it, those of earlier prompts too.
  const CrossMemory* memory() const {
    return turns_.empty() ? nullptr : turns_.back().memory.get();
  }

  // The prompt's first token is at `first`. A span that goes on from the last one joins it.
  void append(const EncodedPrompt& prompt, size_t first);
  void truncate(size_t length) noexcept;
  // What `append` needs to put these positions back, but for their tokens.
  EncodedPrompt slice(size_t first, size_t end) const;

  // Where each of these positions is on a grid.
  void list_grid_positions(size_t first, size_t end, std::vector<GridPosition>& positions) const;

  // The next position after `position` at which the model's own adapter may change, or SIZE_MAX.
  size_t end_of_turn(size_t position) const;
  // Adds what decides the KV of these tokens, and cuts off those that may not be shared.
  void qualify(PrefixCache::Prefix& prefix) const;
  // Completes a step that lies within one turn. It is valid until the next call.
  void describe(SequenceStep& step);

 private:
  // What holds from a prompt's first position on.
  struct Turn {
    size_t first = 0;
    std::shared_ptr<const CrossMemory> memory;
    AdapterPtr adapter;
  };

  const Turn& turn_at(size_t position) const;
  void list_embeddings(size_t first, size_t end);

  size_t width_;
  std::vector<EmbeddedSpan> spans_;
  std::vector<Turn> turns_;
  // Of the latest step.
  std::vector<const float*> embeddings_;
  std::vector<GridPosition> grid_positions_;
  std::vector<AdapterPtr> adapters_;
};

}  // namespace tokenmill
