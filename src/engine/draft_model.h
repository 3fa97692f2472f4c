#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/model.h"
#include "engine/sequence.h"

namespace tokenmill {

// Drafts with a smaller model's greedy tokens, on a sequence that follows the text lazily.
class DraftModel {
 public:
  explicit DraftModel(const Model& model);

  std::vector<int32_t> draft(std::span<const int32_t> text, size_t count,
                             const std::atomic<bool>& cancelled);

 private:
  Scheduler& scheduler_;
  Sequence sequence_;
  std::vector<float> logits_;  // empty if the runner finds the best itself
};

}  // namespace tokenmill
