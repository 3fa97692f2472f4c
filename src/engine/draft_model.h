#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "decode/prompt_lookup.h"
#include "engine/model.h"
#include "engine/sequence.h"
#include "engine/speculation_stats.h"

namespace tokenmill {

// Drafts with a smaller model's greedy tokens, on a sequence that follows the text lazily. It goes
// on while the next token is likely to repay both its making and its checking.
class DraftModel {
 public:
  explicit DraftModel(const Model& model);

  // It counts its passes, their time and its probes in `stats`.
  std::vector<int32_t> draft(std::span<const int32_t> text, const DraftLimits& limits,
                             SpeculationStats& stats, const std::atomic<bool>& cancelled);

 private:
  void follow(std::span<const int32_t> text);
  void guess(const std::atomic<bool>& cancelled);

  Scheduler& scheduler_;
  Sequence sequence_;          // the text when it last drafted, and then its guesses
  std::vector<size_t> leads_;  // of each guess over the next best, in whole logits
  std::vector<float> logits_;  // empty if the runner finds the best itself
  std::vector<Candidate> best_;
  // That a guess is right, by its lead and whatever its lead. Both follow how guesses fare.
  std::array<float, 6> chances_ = {0.35F, 0.55F, 0.7F, 0.8F, 0.9F, 0.95F};
  float acceptance_ = 0.6F;
  size_t idle_steps_ = 0;
};

}  // namespace tokenmill
