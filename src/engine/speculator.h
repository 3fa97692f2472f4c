#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "decode/prompt_lookup.h"
#include "engine/draft_model.h"
#include "engine/model.h"
#include "engine/scheduler.h"
#include "engine/speculation_stats.h"
#include "model/speculative_options.h"

namespace tokenmill {

// Scores one sequence a token at a time, but runs a draft of what may follow in the same step, and
// keeps its logits for as long as the text agrees. Picking knows nothing of it, so the text is the
// same with and without, greedy or sampled.
class Speculator {
 public:
  // Drafts with the model's draft model if it has one, and else by prompt lookup.
  Speculator(const Model& model, const SpeculativeOptions& options, size_t max_length);

  // Serves a request for the scores of one new token. Its form may change only after `interrupt`.
  void score(const Scheduler::Request& request, const std::atomic<bool>& cancelled);
  // For anything else that happens to the sequence.
  void interrupt();

  const SpeculationStats& stats() const { return stats_; }

 private:
  struct Round {
    size_t drafted;
    size_t accepted = 0;
  };

  void end_round();
  std::span<const int32_t> text_of(const Sequence& sequence);
  std::vector<int32_t> make_draft(std::span<const int32_t> text, size_t length,
                                  const std::atomic<bool>& cancelled);
  DraftLimits limits_after(size_t length) const;
  void verify(const Scheduler::Request& request, std::span<const int32_t> draft,
              const std::atomic<bool>& cancelled);
  void hand_over(const Scheduler::Request& request) const;

  Scheduler& scheduler_;
  SpeculativeOptions options_;
  size_t max_length_;
  std::optional<PromptLookup> lookup_;
  std::optional<DraftModel> draft_model_;
  std::vector<int32_t> text_;

  std::optional<Round> round_;
  std::vector<float> verified_;  // logits after the round's new token, and after each drafted one
  std::vector<Candidate> verified_best_;  // or the best of those
  double shares_verified_ = 0;            // of the full cost, over all drafts
  size_t empty_rounds_in_a_row_ = 0;
  SpeculationStats stats_;
};

}  // namespace tokenmill
