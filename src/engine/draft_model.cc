#include "engine/draft_model.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "decode/candidates.h"
#include "engine/scheduler.h"

namespace tokenmill {
namespace {

constexpr float kLearningRate = 0.1F;
// Its acceptance shows only when it guesses, so it guesses at least this often.
constexpr size_t kStepsBetweenProbes = 32;
// The first steps are plain, to show what a step costs.
constexpr size_t kFirstPlainSteps = 2;

// In plain steps.
float cost_of_a_pass(const SpeculationStats& stats) {
  if (stats.draft_passes == 0 || stats.plain_steps == 0) return 0;
  return static_cast<float>(stats.draft_ms / static_cast<double>(stats.draft_passes) /
                            (stats.plain_ms / static_cast<double>(stats.plain_steps)));
}

}  // namespace

DraftModel::DraftModel(const Model& model)
    : scheduler_(model.scheduler()),
      sequence_(scheduler_),
      logits_(scheduler_.limits().max_best_count >= 2 ? 0 : scheduler_.limits().vocab_size) {}

std::vector<int32_t> DraftModel::draft(std::span<const int32_t> text, const DraftLimits& limits,
                                       SpeculationStats& stats,
                                       const std::atomic<bool>& cancelled) {
  follow(text);
  const size_t positions = scheduler_.limits().max_positions;
  const size_t most = std::min(limits.most, positions - std::min(positions, text.size()));
  const float pass_cost = cost_of_a_pass(stats);
  size_t length = 0;
  for (float chance = 1; length < most; ++length) {
    const bool required = length < limits.least;
    const bool pays = stats.plain_steps >= kFirstPlainSteps &&
                      chance * acceptance_ >= pass_cost + limits.cost(length);
    if (!required && !pays) {
      if (length > 0 || ++idle_steps_ < kStepsBetweenProbes) break;
      ++stats.probes;
    }
    idle_steps_ = 0;
    if (stats.draft_passes == 0) {  // reading the prompt is no part of what a pass costs
      guess(cancelled);
      sequence_.truncate(text.size());
      leads_.clear();
    }
    const Stopwatch stopwatch;
    guess(cancelled);
    stats.draft_ms += stopwatch.milliseconds();
    ++stats.draft_passes;
    chance *= chances_[leads_.back()];
    if (!required && chance < limits.cost(length)) break;
  }
  const std::span draft = sequence_.tokens().subspan(text.size(), length);
  return {draft.begin(), draft.end()};
}

// Learns from the last guesses, drafted or not, up to the first that was wrong.
void DraftModel::follow(std::span<const int32_t> text) {
  const size_t shared = std::ranges::mismatch(text, sequence_.tokens()).in1 - text.begin();
  size_t position = sequence_.tokens().size() - leads_.size();
  for (const size_t lead : leads_) {
    if (position > shared || position >= text.size()) break;
    const float outcome = position++ < shared ? 1 : 0;
    chances_[lead] += kLearningRate * (outcome - chances_[lead]);
    acceptance_ += kLearningRate * (outcome - acceptance_);
  }
  leads_.clear();
  sequence_.truncate(shared);
  sequence_.append(text.subspan(shared));
}

void DraftModel::guess(const std::atomic<bool>& cancelled) {
  best_.resize(logits_.empty() ? 2 : 0);
  const Scheduler::Request request{
      .sequence = &sequence_, .logits = logits_, .best = best_, .best_count = best_.size()};
  scheduler_.run({&request, 1}, cancelled);
  if (!logits_.empty()) find_best(logits_, 2, best_);
  best_.resize(2);  // a broken model may have no finite scores
  const float lead = best_[0].score - best_[1].score;
  const auto greatest = static_cast<float>(chances_.size() - 1);
  sequence_.append({&best_[0].token, 1});
  leads_.push_back(lead > 0 ? static_cast<size_t>(std::min(lead, greatest)) : 0);
}

}  // namespace tokenmill
