#include "engine/draft_model.h"

#include <algorithm>

#include "engine/scheduler.h"

namespace tokenmill {

DraftModel::DraftModel(const Model& model)
    : scheduler_(model.scheduler()),
      sequence_(scheduler_),
      logits_(scheduler_.limits().max_best_count > 0 ? 0 : scheduler_.limits().vocab_size) {}

std::vector<int32_t> DraftModel::draft(std::span<const int32_t> text, size_t count,
                                       const std::atomic<bool>& cancelled) {
  const size_t shared = std::ranges::mismatch(text, sequence_.tokens()).in1 - text.begin();
  sequence_.truncate(shared);
  sequence_.append(text.subspan(shared));
  Candidate best{};
  const size_t best_count = logits_.empty() ? 1 : 0;
  const Scheduler::Request request{.sequence = &sequence_,
                                   .logits = logits_,
                                   .best = {&best, best_count},
                                   .best_count = best_count};
  while (sequence_.tokens().size() <
         std::min(text.size() + count, scheduler_.limits().max_positions)) {
    scheduler_.run({&request, 1}, cancelled);
    if (best_count == 0) {
      best.token = static_cast<int32_t>(std::ranges::max_element(logits_) - logits_.begin());
    }
    sequence_.append({&best.token, 1});
  }
  const std::span draft = sequence_.tokens().subspan(text.size());
  return {draft.begin(), draft.end()};
}

}  // namespace tokenmill
