#include "engine/speculator.h"

#include <algorithm>

#include "base/error.h"
#include "base/stopwatch.h"
#include "engine/spans.h"

namespace tokenmill {
namespace {

// DraftLimits::full_cost is measured, starting from this guess, which counts as kGuessWeight
// tokens.
constexpr double kGuessedCost = 0.35;
constexpr double kGuessWeight = 4;
// The upper bound keeps some drafts coming after an unlucky measurement, so that it is corrected.
constexpr double kLeastCost = 0.1;
constexpr double kGreatestCost = 1;

constexpr size_t kEmptyRoundsBeforeCooldown = 3;
constexpr size_t kCooldownSteps = 8;

float full_cost(const SpeculationStats& stats, double shares_verified) {
  if (stats.plain_steps == 0) return kGuessedCost;
  const double plain_ms = stats.plain_ms / static_cast<double>(stats.plain_steps);
  const double extra = stats.verify_ms / plain_ms - static_cast<double>(stats.rounds);
  const double cost = (extra + kGuessedCost * kGuessWeight) / (shares_verified + kGuessWeight);
  return static_cast<float>(std::clamp(cost, kLeastCost, kGreatestCost));
}

template <class Score>
std::span<Score> room_in(std::vector<Score>& rows, size_t size) {
  rows.resize(std::max(rows.size(), size));
  return {rows.data(), size};
}

template <class Score>
void copy_row(const std::vector<Score>& rows, size_t row, std::span<Score> to) {
  std::ranges::copy(std::span(rows).subspan(row * to.size(), to.size()), to.begin());
}

}  // namespace

Speculator::Speculator(const Model& model, const SpeculativeOptions& options, size_t max_length)
    : scheduler_(model.scheduler()), options_(options), max_length_(max_length) {
  if (!scheduler_.limits().can_truncate) {
    fail("speculation needs a cache that can be cut back, and this model has recurrent state");
  }
  if (model.draft() == nullptr) {
    lookup_.emplace(options.ngram_size - 1, options.ngram_chained_lookup);
  } else if (options.ngram_size == 0) {
    draft_model_.emplace(*model.draft());
  } else {
    fail("ngram_size is {}, and should be 0 for a model that has a draft model",
         options.ngram_size);
  }
}

void Speculator::score(const Scheduler::Request& request, const std::atomic<bool>& cancelled) {
  Sequence& sequence = *request.sequence;
  const std::span text = text_of(sequence);
  if (lookup_) {
    const Stopwatch stopwatch;
    ++(lookup_->follow(text) ? stats_.lookup_hits : stats_.lookup_misses);
    stats_.lookup_ms += stopwatch.milliseconds();
  }
  if (round_ && sequence.confirm_guess()) {
    ++round_->accepted;
    ++stats_.accepted;
    --stats_.waiting;
    return hand_over(request);
  }
  end_round();
  const std::vector<int32_t> draft = make_draft(text, sequence.tokens().size(), cancelled);
  if (!draft.empty()) return verify(request, draft, cancelled);
  const Stopwatch stopwatch;
  scheduler_.run({&request, 1}, cancelled);
  stats_.plain_ms += stopwatch.milliseconds();
  ++stats_.plain_steps;
}

// Without the tokens that stand for media, which can be neither read nor guessed from their ids.
std::span<const int32_t> Speculator::text_of(const Sequence& sequence) {
  const std::span tokens = sequence.tokens();
  if (sequence.embedded().empty()) return tokens;
  text_.clear();
  auto next = tokens.begin();
  for (const EmbeddedSpan& span : sequence.embedded()) {
    text_.insert(text_.end(), next, tokens.begin() + span.first);
    next = tokens.begin() + end_of(span);
  }
  text_.insert(text_.end(), next, tokens.end());
  return text_;
}

void Speculator::interrupt() {
  if (round_) ++stats_.interrupted_rounds;
  round_.reset();
  stats_.waiting = 0;
}

void Speculator::end_round() {
  if (!round_) return;
  const auto [drafted, accepted] = *round_;
  round_.reset();
  stats_.waiting = 0;
  ++(accepted == drafted ? stats_.full_rounds
     : accepted > 0      ? stats_.partial_rounds
                         : stats_.empty_rounds);
  ++stats_.accepted_lengths[std::min(accepted, stats_.accepted_lengths.size() - 1)];
  empty_rounds_in_a_row_ = accepted == 0 ? empty_rounds_in_a_row_ + 1 : 0;
  if (options_.cooldown && empty_rounds_in_a_row_ >= kEmptyRoundsBeforeCooldown) {
    ++stats_.cooldowns;
    stats_.cooldown_remaining = kCooldownSteps;
  }
}

DraftLimits Speculator::limits_after(size_t length) const {
  // The last token of a text needs no logits, and LongRoPE's regime is that of the text alone.
  const size_t short_context = scheduler_.limits().short_context;
  const size_t end = std::min(max_length_ - 1, length <= short_context ? short_context : SIZE_MAX);
  const size_t most = std::min<size_t>(options_.max_draft_tokens, end - std::min(end, length));
  // A drafted token delays every sequence in the step, and can spare only this one a step.
  const auto company = static_cast<float>(std::max<size_t>(scheduler_.company(), 1));
  return {std::min<size_t>(options_.min_adaptive_k, most), most,
          full_cost(stats_, shares_verified_) * company};
}

std::vector<int32_t> Speculator::make_draft(std::span<const int32_t> text, size_t length,
                                            const std::atomic<bool>& cancelled) {
  if (stats_.cooldown_remaining > 0) {
    --stats_.cooldown_remaining;
    ++stats_.cooldown_steps;
    return {};
  }
  const DraftLimits limits = limits_after(length);
  if (lookup_) {
    std::vector<int32_t> draft = lookup_->draft(text, limits);
    stats_.lookup_proposed += draft.size();
    stats_.lookup_chained += draft.size() - std::min(draft.size(), lookup_->tokens_ahead());
    return draft;
  }
  return draft_model_->draft(text, limits, stats_, cancelled);
}

void Speculator::verify(const Scheduler::Request& request, std::span<const int32_t> draft,
                        const std::atomic<bool>& cancelled) {
  const Stopwatch stopwatch;
  Sequence& sequence = *request.sequence;
  const size_t length = sequence.tokens().size();
  Scheduler::Request longer = request;
  longer.logits = room_in(verified_, (1 + draft.size()) * request.logits.size());
  longer.best = room_in(verified_best_, (1 + draft.size()) * request.best.size());
  sequence.append(draft);
  try {
    scheduler_.run({&longer, 1}, cancelled);
    sequence.keep_as_guesses(draft.size());
  } catch (...) {
    sequence.truncate(length);
    throw;
  }
  round_ = Round{draft.size()};
  for (size_t i = 0; i < draft.size(); ++i) shares_verified_ += DraftLimits::share_of_full_cost(i);
  stats_.length_increases += stats_.rounds > 0 && draft.size() > stats_.latest_length;
  stats_.length_decreases += draft.size() < stats_.latest_length;
  ++stats_.rounds;
  stats_.proposed += draft.size();
  stats_.waiting = stats_.latest_length = draft.size();
  stats_.verify_ms += stopwatch.milliseconds();
  hand_over(request);
}

void Speculator::hand_over(const Scheduler::Request& request) const {
  const size_t row = round_ ? round_->accepted : 0;
  copy_row(verified_, row, request.logits);
  copy_row(verified_best_, row, request.best);
}

}  // namespace tokenmill
