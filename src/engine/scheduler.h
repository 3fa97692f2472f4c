#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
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

  // It keeps the KV of up to `idle_tokens` that no sequence holds, for those that start the same.
  explicit Scheduler(std::unique_ptr<Runner> runner, size_t idle_tokens = 0);

  const RunnerLimits& limits() const { return limits_; }

  // Runs the tokens that lack KV or whose logits are wanted, at most `chunk_size` of a sequence in
  // a step. It fails between steps once `cancelled` is set. What has run stays valid either way.
  void run(std::span<const Request> requests, const std::atomic<bool>& cancelled,
           size_t chunk_size = SIZE_MAX);

  // The keys or values of a sequence that has run.
  Tensor read_cache(const Sequence& sequence, size_t layer, CachePart part);

  AdapterPtr load_adapter(const Adapter& adapter) const { return runner_->load_adapter(adapter); }

 private:
  friend class Sequence;

  // One call of run.
  struct Job {
    std::span<const Request> requests;
    const std::atomic<bool>& cancelled;
    size_t chunk_size;
    bool in_step = false;
    bool alone = false;  // after a shared step fails, each tries alone to see whose fault it was
    std::exception_ptr failure = nullptr;
  };

  struct Scheduled {
    Job* job;
    const Request* request;
    size_t tokens;
  };

  size_t first_scored(const Request& request) const;
  void restore_prefix(const Request& request);
  void store_prefixes();
  void drive_step(std::unique_lock<std::mutex>& lock) noexcept;
  void end_step(const std::exception_ptr& failure) noexcept;
  void schedule();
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
  std::vector<Job*> jobs_;  // oldest first
  bool stepping_ = false;
  std::vector<Scheduled> scheduled_;
  std::vector<SequenceStep> batch_;
};

}  // namespace tokenmill
