#include "engine/scheduler.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/os/fork.h"
#include "base/out_of_memory.h"

namespace tokenmill {
namespace {

// Positions kept behind a sliding window, so that the short rewind of a chat needs no replay.
constexpr size_t kWindowSlack = 128;
// Callers of the latest step come back one by one, and a step that began with the first would serve
// it alone. So the next waits for them, for a quarter of that step's time and at most this long.
constexpr std::chrono::milliseconds kLongestGathering{20};
// How often a caller that waits for the budget looks whether it was cancelled, or may go on.
constexpr std::chrono::milliseconds kBudgetCheck{10};

}  // namespace

size_t Scheduler::Job::due_tokens() const {
  size_t due = 0;
  for (const Request& request : requests) due += request.sequence->due_tokens();
  return due;
}

bool Scheduler::Job::wants_step() const {
  const bool is_over = call->cancelled ? call->cancelled->load() : call->has_stepped && !alone;
  return !is_over && !failure && due_tokens() > 0;
}

Scheduler::Scheduler(std::unique_ptr<Runner> runner, size_t idle_tokens, size_t budget_tokens)
    : runner_(std::move(runner)),
      limits_(runner_->limits()),
      tables_(*runner_),
      prefixes_(tables_, limits_.page_size, idle_tokens / limits_.page_size),
      budget_tokens_(budget_tokens) {}

void Scheduler::run(std::span<const Request> requests, const std::atomic<bool>& cancelled,
                    size_t chunk_size) {
  Call call{.cancelled = &cancelled, .chunk_size = chunk_size};
  const Job& job = call.jobs.emplace_back(&call, requests);
  serve(call);
  if (job.failure) std::rethrow_exception(job.failure);
  if (job.due_tokens() > 0) fail("the session was terminated");
}

std::vector<std::exception_ptr> Scheduler::step(std::span<const Request> requests, Resting resting,
                                                size_t chunk_size, size_t max_tokens) {
  Call call{.chunk_size = chunk_size, .max_tokens = max_tokens, .resting = std::move(resting)};
  for (const Request& request : requests) call.jobs.emplace_back(&call, std::span(&request, 1));
  serve(call);
  std::vector<std::exception_ptr> failures(requests.size());
  std::ranges::transform(call.jobs, failures.begin(), &Job::failure);
  return failures;
}

void Scheduler::serve(Call& call) {
  for (const Job& job : call.jobs) {
    for (const Request& request : job.requests) {
      Sequence& sequence = *request.sequence;
      const bool is_long = sequence.tokens_.size() > limits_.short_context;
      if (std::exchange(sequence.long_rotary_, is_long) != is_long) sequence.forget_from(0);
      sequence.forget_from(first_scored(request));
      sequence.found_ = 0;
      check_token_ids(sequence.tokens(), sequence.embedded(), limits_.vocab_size, sequence.cached_);
    }
  }
  std::unique_lock lock(mutex_);
  calls_.push_back(&call);
  while (std::ranges::any_of(call.jobs, &Job::in_step) || call.wants_step()) {
    const Clock::time_point gathered =
        step_ended_at_ +
        std::min<Clock::duration>((step_ended_at_ - step_began_) / 4, kLongestGathering);
    if (stepping_) {
      step_ended_.wait(lock);
    } else if (fork_is_waiting()) {
      stand_aside_for_fork(call, lock);
    } else if (awaits_callers() && Clock::now() < gathered) {
      step_ended_.wait_until(lock, gathered);
    } else {
      drive_step(call, lock);
    }
  }
  std::erase(calls_, &call);
}

// The child lacks this thread, so it must not find its call here.
void Scheduler::stand_aside_for_fork(Call& call, std::unique_lock<std::mutex>& lock) {
  std::erase(calls_, &call);
  lock.unlock();
  wait_for_fork();
  lock.lock();
  calls_.push_back(&call);
}

bool Scheduler::awaits_callers() const {
  return std::cmp_less(std::ranges::count_if(calls_, &Call::wants_step), callers_);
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
  if (end < sequence.cached_ + limits_.page_size) return;
  sequence.cached_ = prefixes_.restore(sequence.prefix(end), sequence.pages_, sequence.cached_);
  if (sequence.cached_ <= sequence.ever_cached_) return;
  sequence.found_ += sequence.cached_ - std::exchange(sequence.ever_cached_, sequence.cached_);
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

void Scheduler::drive_step(Call& driver, std::unique_lock<std::mutex>& lock) noexcept {
  std::exception_ptr failure;
  try {
    schedule();
    if (scheduled_.empty()) return void(step_ended_.wait_for(lock, kBudgetCheck));
    stepping_ = true;
    step_began_ = Clock::now();
    batch_.clear();
    for (const Scheduled& scheduled : scheduled_) batch_.push_back(prepare(scheduled));
    lock.unlock();
    runner_->run(batch_);
    lock.lock();
    if_memory_allows([this] { store_prefixes(); });
  } catch (...) {
    failure = std::current_exception();
  }
  if (!lock) lock.lock();
  // Planning the step failed, for lack of memory.
  for (Job& job : driver.jobs) {
    if (scheduled_.empty() && job.wants_step()) job.failure = failure;
  }
  end_step(failure);
}

void Scheduler::end_step(const std::exception_ptr& failure) noexcept {
  oldest_rank_ = UINT64_MAX;
  bool shared = false;
  for (const auto& [job, request, tokens] : scheduled_) {
    Sequence& sequence = *request->sequence;
    if (!failure) sequence.cached_ += tokens;
    if (failure && !limits_.can_truncate) sequence.cached_ = 0;  // its state may have moved on
    sequence.ever_cached_ = std::max(sequence.ever_cached_, sequence.cached_);
    release_old_windows(sequence);
    oldest_rank_ = std::min(oldest_rank_, job->age_rank());
    shared |= job != scheduled_[0].job;
  }
  for (const auto& [job, request, tokens] : scheduled_) {
    job->in_step = false;
    job->alone = failure && shared;
    job->call->has_stepped = true;
    if (!shared) job->failure = failure;
  }
  stepping_ = false;
  step_ended_at_ = Clock::now();
  callers_ = calls_.size();
  company_ = scheduled_.size();
  collect_pages();
  step_ended_.notify_all();
}

// Sequences that decode go first, so that a long prefill never stalls them.
void Scheduler::schedule() {
  scheduled_.clear();
  runnable_.clear();
  for (Call* call : calls_) {
    call->room = call->max_tokens;
    for (Job& job : call->jobs) {
      if (job.wants_step()) runnable_.push_back(&job);
    }
  }
  if (const auto alone = std::ranges::find_if(runnable_, &Job::alone); alone != runnable_.end()) {
    runnable_ = {*alone};
  }
  std::ranges::stable_sort(runnable_, {}, &Job::age_rank);
  keep_within_budget(runnable_);
  size_t room = limits_.max_step_tokens;
  for (const bool decoding : {true, false}) {
    for (Job* job : runnable_) {
      for (const Request& request : job->requests) {
        const Sequence& sequence = *request.sequence;
        const bool decodes =
            sequence.due_tokens() == 1 || sequence.cached_ >= first_scored(request);
        const size_t tokens =
            std::min({sequence.next_span().second, room, job->call->room, job->call->chunk_size});
        if (tokens == 0 || decoding != decodes) continue;
        scheduled_.push_back({job, &request, tokens});
        job->in_step = true;
        job->call->room -= tokens;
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
  for (size_t place = first / limits_.page_size; place * limits_.page_size < end; ++place) {
    tables_.whole.fill(sequence.pages_.whole.ids[place],
                       std::min(limits_.page_size, end - place * limits_.page_size));
  }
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

void Scheduler::between_steps(const std::function<void(KvTables&)>& work) {
  std::unique_lock lock(mutex_);
  step_ended_.wait(lock, [&] { return !stepping_; });
  work(tables_);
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
