// The part of the scheduler that keeps KV within its budget. Age decides, so the oldest sequence
// always goes on, and one that has made way waits until all of its tokens fit again.

#include <algorithm>
#include <ranges>

#include "base/arithmetic.h"
#include "engine/scheduler.h"

namespace tokenmill {
namespace {

// A sequence outside the scheduler cannot be made to give way. If none has come back for this long,
// they are taken to be idle, and the oldest that waits goes over the budget rather than hang.
constexpr std::chrono::milliseconds kPatience{100};

}  // namespace

// Leaves those of the jobs, which are oldest first, that may run now.
void Scheduler::keep_within_budget(std::vector<Job*>& jobs) {
  size_t admitted = 0;
  for (size_t promised = 0; admitted < jobs.size(); ++admitted) {
    for (const Request& request : jobs[admitted]->requests) restore_prefix(request);
    promised += jobs[admitted]->due_tokens();
    if (!make_room(promised, std::span(jobs).subspan(admitted + 1))) break;
  }
  if (admitted == 0 && !jobs.empty()) {
    admitted = jobs[0]->age_rank() <= oldest_rank_ || Clock::now() > step_ended_at_ + kPatience;
  }
  jobs.resize(admitted);
}

// Frees what is cheapest to lose first. False if that was not enough.
bool Scheduler::make_room(size_t tokens, std::span<Job* const> younger) {
  const auto fits = [&] {
    const size_t wanted = tables_.whole.positions() + tokens;
    if (wanted > budget_tokens_) {
      prefixes_.shed(ceil_div(wanted - budget_tokens_, limits_.page_size));
    }
    return tables_.whole.positions() + tokens <= budget_tokens_;
  };
  if (fits()) return true;
  for (const Call* call : calls_) {
    if (!call->resting) continue;
    while (Sequence* sequence = call->resting()) {
      if (evict(*sequence) && fits()) return true;
    }
  }
  for (const Job* job : std::views::reverse(younger)) {
    bool has_freed = false;
    for (const Request& request : job->requests) {
      // A tap would collect its outputs twice.
      if (request.tap == nullptr) has_freed |= evict(*request.sequence);
    }
    if (has_freed && fits()) return true;
  }
  return false;
}

// Its full pages stay in the prefix cache, for as long as nobody needs their room.
bool Scheduler::evict(Sequence& sequence) noexcept {
  if (sequence.cached_ == 0) return false;
  sequence.cached_ = 0;
  tables_.keep(sequence.pages_, 0);
  prefixes_need_trim_ = true;
  return true;
}

}  // namespace tokenmill
