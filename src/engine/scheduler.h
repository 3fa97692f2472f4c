#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "engine/page_table.h"
#include "engine/prefix_cache.h"
#include "engine/sequence.h"
#include "model/runner.h"

namespace tokenmill {

// A model's one step loop. It has no thread of its own: whichever caller is waiting drives a step
// for all of them, so generators on different threads batch together.
class Scheduler {
 public:
  struct Request {
    Sequence* sequence;
    std::span<float> logits;  // a row for each of its last few tokens, or none
    ExtraInputs extra_inputs = {};
    OutputTap* tap = nullptr;
    std::span<Candidate> best = {};  // in place of logits: rows of `best_count`
    size_t best_count = 0;
    std::optional<size_t> max_graph_batch = std::nullopt;
  };

  // Gives one sequence after another whose KV may be taken, and then null.
  using Resting = std::function<Sequence*()>;

  // It keeps the KV of up to `idle_tokens` that no sequence holds, for those that start the same.
  // Past `budget_tokens` in all, younger sequences wait, or lose their KV and run again later.
  explicit Scheduler(std::unique_ptr<Runner> runner, size_t idle_tokens = 0,
                     size_t budget_tokens = SIZE_MAX);

  const RunnerLimits& limits() const { return limits_; }
  // How many sequences the latest step had.
  size_t company() const { return company_; }

  // Runs the tokens that lack KV or whose logits are wanted, at most `chunk_size` of a sequence in
  // a step. It fails between steps once `cancelled` is set. What has run stays valid either way.
  void run(std::span<const Request> requests, const std::atomic<bool>& cancelled,
           size_t chunk_size = SIZE_MAX);
  // One step of that, of at most `max_tokens`, in which each request fails by itself. Gives their
  // failures. The KV of the `resting` sequences is the first to go if the budget is short.
  std::vector<std::exception_ptr> step(std::span<const Request> requests, Resting resting,
                                       size_t chunk_size, size_t max_tokens);

  // The keys or values of a sequence that has run.
  Tensor read_cache(const Sequence& sequence, size_t layer, CachePart part);
  // No step runs while `work` does, which may not destroy or shorten a sequence.
  void between_steps(const std::function<void(KvTables&)>& work);

  AdapterPtr load_adapter(const Adapter& adapter) const { return runner_->load_adapter(adapter); }

 private:
  friend class Sequence;

  using Clock = std::chrono::steady_clock;
  struct Call;

  // Requests that fail, wait and lose their KV together.
  struct Job {
    Call* call;
    std::span<const Request> requests;
    bool in_step = false;
    bool alone = false;  // after a shared step fails, each tries alone to see whose fault it was
    std::exception_ptr failure = nullptr;

    size_t due_tokens() const;
    bool wants_step() const;
    uint64_t age_rank() const { return requests[0].sequence->number_; }
  };

  // One call of run or step. Its thread waits in it, so any other may change its sequences.
  struct Call {
    const std::atomic<bool>* cancelled = nullptr;  // null for a single step
    size_t chunk_size = SIZE_MAX;
    size_t max_tokens = SIZE_MAX;
    Resting resting = nullptr;
    std::vector<Job> jobs = {};
    bool has_stepped = false;
    size_t room = 0;  // in the step that is being planned

    bool wants_step() const { return std::ranges::any_of(jobs, &Job::wants_step); }
  };

  struct Scheduled {
    Job* job;
    const Request* request;
    size_t tokens;
  };

  void serve(Call& call);
  size_t first_scored(const Request& request) const;
  void restore_prefix(const Request& request);
  void store_prefixes();
  void stand_aside_for_fork(Call& call, std::unique_lock<std::mutex>& lock);
  bool awaits_callers() const;
  void drive_step(Call& driver, std::unique_lock<std::mutex>& lock) noexcept;
  void end_step(const std::exception_ptr& failure) noexcept;
  void schedule();

  // In kv_budget.cc.
  void keep_within_budget(std::vector<Job*>& jobs);
  bool make_room(size_t tokens, std::span<Job* const> younger);
  bool evict(Sequence& sequence) noexcept;

  SequenceStep prepare(const Scheduled& scheduled);
  void share_pages(const Sequence& sequence) noexcept;
  void release_spare_pages(Sequence& sequence) noexcept;
  void release_old_windows(Sequence& sequence) noexcept;
  void collect_pages() noexcept;

  std::unique_ptr<Runner> runner_;
  RunnerLimits limits_;
  std::mutex mutex_;
  std::condition_variable step_ended_;
  KvTables tables_;
  PrefixCache prefixes_;
  bool prefixes_need_trim_ = false;
  size_t budget_tokens_;
  std::vector<Call*> calls_;
  bool stepping_ = false;

  // Of the latest step.
  Clock::time_point step_began_;
  Clock::time_point step_ended_at_;
  size_t callers_ = 0;
  uint64_t oldest_rank_ = UINT64_MAX;
  std::atomic<size_t> company_ = 0;

  std::vector<Job*> runnable_;
  std::vector<Scheduled> scheduled_;
  std::vector<SequenceStep> batch_;
};

}  // namespace tokenmill
