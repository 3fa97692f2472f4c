#include "engine/scheduler.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"

namespace tokenmill {

Scheduler::Scheduler(std::unique_ptr<Runner> runner)
    : runner_(std::move(runner)), limits_(runner_->limits()), pages_(*runner_) {}

void Scheduler::run(std::span<const Request> requests, const std::atomic<bool>& cancelled,
                    size_t chunk_size) {
  for (const Request& request : requests) {
    Sequence& sequence = *request.sequence;
    sequence.forget_from(sequence.tokens_.size() - request.logits.size() / limits_.vocab_size);
    check_token_ids(sequence.tokens().subspan(sequence.cached_), limits_.vocab_size);
  }
  const auto finished = [&] {
    return std::ranges::all_of(requests, [](const Request& request) {
      return request.sequence->cached_ == request.sequence->tokens_.size();
    });
  };
  Job job{requests, cancelled, chunk_size};
  std::unique_lock lock(mutex_);
  jobs_.push_back(&job);
  while (job.in_step || (!job.failure && !cancelled && !finished())) {
    stepping_ ? step_ended_.wait(lock) : drive_step(lock);
  }
  std::erase(jobs_, &job);
  if (job.failure) std::rethrow_exception(job.failure);
  if (!finished()) fail("the session was terminated");
}

void Scheduler::drive_step(std::unique_lock<std::mutex>& lock) noexcept {
  stepping_ = true;
  std::exception_ptr failure;
  try {
    schedule();
    batch_.clear();
    for (const Scheduled& scheduled : scheduled_) batch_.push_back(prepare(scheduled));
    lock.unlock();
    if (!batch_.empty()) runner_->run(batch_);
  } catch (...) {
    failure = std::current_exception();
  }
  if (!lock) lock.lock();
  end_step(failure);
}

void Scheduler::end_step(const std::exception_ptr& failure) noexcept {
  for (const auto& [job, request, tokens] : scheduled_) {
    size_t& cached = request->sequence->cached_;
    if (!failure) cached += tokens;
    if (failure && !limits_.can_truncate) cached = 0;  // its state may have moved on
  }
  const bool shared = std::ranges::count(jobs_, true, &Job::in_step) > 1;
  for (Job* job : jobs_) {
    if (!std::exchange(job->in_step, false)) continue;
    job->alone = failure && shared;
    if (!shared) job->failure = failure;
  }
  stepping_ = false;
  pages_.collect();
  step_ended_.notify_all();
}

// Sequences with one token to run go first, so that a long prefill never stalls others' decoding.
void Scheduler::schedule() {
  scheduled_.clear();
  size_t room = limits_.max_step_tokens;
  const auto alone = std::ranges::find_if(jobs_, &Job::alone);
  const std::span<Job* const> jobs = alone == jobs_.end() ? jobs_ : std::span(alone, 1);
  for (const bool decoding : {true, false}) {
    for (Job* job : jobs) {
      if (job->failure || job->cancelled) continue;
      for (const Request& request : job->requests) {
        const size_t due = request.sequence->tokens_.size() - request.sequence->cached_;
        const size_t tokens = std::min({due, room, job->chunk_size});
        if (tokens == 0 || decoding != (due == 1)) continue;
        job->in_step = true;
        scheduled_.push_back({job, &request, tokens});
        room -= tokens;
      }
    }
  }
}

SequenceStep Scheduler::prepare(const Scheduled& scheduled) {
  Sequence& sequence = *scheduled.request->sequence;
  const size_t first = sequence.cached_;
  const size_t end = first + scheduled.tokens;
  std::vector<PageId>& pages = sequence.pages_;
  const size_t page_count = ceil_div(end, limits_.page_size);
  // Reserved first, so that a page is never taken and then lost.
  if (pages.capacity() < page_count) pages.reserve(2 * page_count);
  for (size_t index = first / limits_.page_size; index < page_count; ++index) {
    if (index < pages.size()) {
      pages[index] = pages_.make_private(pages[index]);
    } else {
      pages.push_back(pages_.take());
    }
  }
  const std::span<float> logits = scheduled.request->logits;
  const size_t first_wanted = sequence.tokens_.size() - logits.size() / limits_.vocab_size;
  const size_t first_row = std::max(first, first_wanted) - first_wanted;
  const size_t end_row = std::max(end, first_wanted) - first_wanted;
  return {
      sequence.tokens().subspan(first, scheduled.tokens),
      first,
      pages,
      logits.subspan(first_row * limits_.vocab_size, (end_row - first_row) * limits_.vocab_size),
      scheduled.request->extra_inputs,
      scheduled.request->tap};
}

Tensor Scheduler::read_cache(const Sequence& sequence, size_t layer, CachePart part) {
  std::unique_lock lock(mutex_);
  step_ended_.wait(lock, [&] { return !stepping_; });
  return runner_->read_cache(sequence.pages_, sequence.cached_, layer, part);
}

void Scheduler::share_pages(const Sequence& sequence) noexcept {
  const std::scoped_lock lock(mutex_);
  for (const PageId page : sequence.pages_) pages_.share(page);
}

void Scheduler::release_spare_pages(Sequence& sequence) noexcept {
  const std::scoped_lock lock(mutex_);
  std::vector<PageId>& pages = sequence.pages_;
  for (; pages.size() > ceil_div(sequence.cached_, limits_.page_size); pages.pop_back()) {
    pages_.release(pages.back());
  }
  if (!stepping_) pages_.collect();
}

}  // namespace tokenmill
