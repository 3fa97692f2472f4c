#include "engine/scheduler.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"

namespace tokenmill {
namespace {

// Positions kept behind a sliding window, so that the short rewind of a chat needs no replay.
constexpr size_t kWindowSlack = 128;

}  // namespace

Scheduler::Scheduler(std::unique_ptr<Runner> runner, size_t idle_tokens)
    : runner_(std::move(runner)),
      limits_(runner_->limits()),
      tables_(*runner_),
      prefixes_(tables_, limits_.page_size, idle_tokens / limits_.page_size) {}

void Scheduler::run(std::span<const Request> requests, const std::atomic<bool>& cancelled,
                    size_t chunk_size) {
  for (const Request& request : requests) {
    Sequence& sequence = *request.sequence;
    const bool long_rotary = sequence.tokens_.size() > limits_.short_context;
    if (std::exchange(sequence.long_rotary_, long_rotary) != long_rotary) sequence.forget_from(0);
    sequence.forget_from(first_scored(request));
    check_token_ids(sequence.tokens(), sequence.embedded(), limits_.vocab_size, sequence.cached_);
  }
  const auto finished = [&] {
    return std::ranges::all_of(requests, [](const Request& request) {
      return request.sequence->cached_ == request.sequence->tokens_.size();
    });
  };
  Job job{requests, cancelled, chunk_size};
  std::unique_lock lock(mutex_);
  for (const Request& request : requests) restore_prefix(request);
  jobs_.push_back(&job);
  while (job.in_step || (!job.failure && !cancelled && !finished())) {
    stepping_ ? step_ended_.wait(lock) : drive_step(lock);
  }
  std::erase(jobs_, &job);
  if (job.failure) std::rethrow_exception(job.failure);
  if (!finished()) fail("the session was terminated");
}

// The first position whose scores are wanted, or the sequence's end.
size_t Scheduler::first_scored(const Request& request) const {
  const size_t rows = request.best_count > 0 ? request.best.size() / request.best_count
                                             : request.logits.size() / limits_.vocab_size;
  return request.sequence->tokens_.size() - rows;
}

void Scheduler::restore_prefix(const Request& request) {
  Sequence& sequence = *request.sequence;
  const size_t end = first_scored(request);
  const size_t before = sequence.cached_;
  if (end >= before + limits_.page_size) {
    sequence.cached_ = prefixes_.restore(sequence.prefix(end), sequence.pages_, before);
  }
  sequence.found_ = sequence.cached_ - before;
  sequence.ever_cached_ = std::max(sequence.ever_cached_, sequence.cached_);
}

// Of the sequences that filled a page in the step that has just run.
void Scheduler::store_prefixes() {
  for (const auto& [job, request, tokens] : scheduled_) {
    const Sequence& sequence = *request->sequence;
    if (sequence.cached_ % limits_.page_size + tokens < limits_.page_size) continue;
    prefixes_need_trim_ = true;
    prefixes_.store(sequence.prefix(sequence.cached_ + tokens), sequence.pages_);
  }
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
    lock.lock();
    store_prefixes();
  } catch (...) {
    failure = std::current_exception();
  }
  if (!lock) lock.lock();
  end_step(failure);
}

void Scheduler::end_step(const std::exception_ptr& failure) noexcept {
  for (const auto& [job, request, tokens] : scheduled_) {
    Sequence& sequence = *request->sequence;
    if (!failure) sequence.cached_ += tokens;
    if (failure && !limits_.can_truncate) sequence.cached_ = 0;  // its state may have moved on
    sequence.ever_cached_ = std::max(sequence.ever_cached_, sequence.cached_);
    release_old_windows(sequence);
  }
  const bool shared = std::ranges::count(jobs_, true, &Job::in_step) > 1;
  for (Job* job : jobs_) {
    if (!std::exchange(job->in_step, false)) continue;
    job->alone = failure && shared;
    if (!shared) job->failure = failure;
  }
  stepping_ = false;
  collect_pages();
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
        const size_t tokens =
            std::min({request.sequence->next_span().second, room, job->chunk_size});
        if (tokens == 0 || decoding != (due == 1)) continue;
        job->in_step = true;
        scheduled_.push_back({job, &request, tokens});
        room -= tokens;
      }
    }
  }
}

SequenceStep Scheduler::prepare(const Scheduled& scheduled) {
  const Request& request = *scheduled.request;
  Sequence& sequence = *request.sequence;
  const size_t first = sequence.cached_;
  const size_t end = first + scheduled.tokens;
  tables_.make_writable(sequence.pages_, first / limits_.page_size,
                        ceil_div(end, limits_.page_size));
  const size_t first_wanted = first_scored(request);
  const size_t first_row = std::max(first, first_wanted) - first_wanted;
  const size_t end_row = std::max(end, first_wanted) - first_wanted;
  const auto own_rows = [&](auto rows, size_t width) {
    return rows.empty() ? rows : rows.subspan(first_row * width, (end_row - first_row) * width);
  };
  SequenceStep step = {.tokens = sequence.tokens().subspan(first, scheduled.tokens),
                       .first_position = first,
                       .pages = sequence.pages_.ids(),
                       .logits = own_rows(request.logits, limits_.vocab_size),
                       .extra_inputs = request.extra_inputs,
                       .tap = request.tap,
                       .adapters = sequence.next_span().first,
                       .long_rotary = sequence.long_rotary_,
                       .best = own_rows(request.best, request.best_count),
                       .best_count = end_row > first_row ? request.best_count : 0,
                       .max_graph_batch = request.max_graph_batch};
  sequence.media_.describe(step);
  return step;
}

Tensor Scheduler::read_cache(const Sequence& sequence, size_t layer, CachePart part) {
  std::unique_lock lock(mutex_);
  step_ended_.wait(lock, [&] { return !stepping_; });
  return runner_->read_cache(sequence.pages_.ids(), sequence.cached_, layer, part);
}

void Scheduler::share_pages(const Sequence& sequence) noexcept {
  const std::scoped_lock lock(mutex_);
  tables_.share(sequence.pages_);
}

void Scheduler::release_spare_pages(Sequence& sequence) noexcept {
  const size_t end = ceil_div(sequence.cached_, limits_.page_size);
  const std::scoped_lock lock(mutex_);
  prefixes_need_trim_ |= end < sequence.pages_.whole.ids.size();
  tables_.keep(sequence.pages_, end);
  if (!stepping_) collect_pages();
}

void Scheduler::release_old_windows(Sequence& sequence) noexcept {
  if (!tables_.windowed) return;
  const size_t kept = std::min(sequence.cached_, limits_.window + kWindowSlack);
  const size_t first = (sequence.cached_ - kept) / limits_.page_size;
  prefixes_need_trim_ |= first > sequence.pages_.windowed.first;
  tables_.windowed->keep(sequence.pages_.windowed, first, SIZE_MAX);
}

void Scheduler::collect_pages() noexcept {
  if (std::exchange(prefixes_need_trim_, false)) prefixes_.trim();
  tables_.collect();
}

}  // namespace tokenmill
