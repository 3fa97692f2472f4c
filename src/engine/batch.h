#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "engine/generator_params.h"
#include "engine/model.h"
#include "engine/scheduler.h"
#include "engine/sequence.h"
#include "model/speculative_options.h"

namespace tokenmill {

class Speculator;
struct SpeculationStats;

struct Row {
  void push(int32_t token);

  std::vector<int32_t> shown;  // as the caller sees it
  Sequence context;            // as the model does: without the prompt's padding
  size_t padding_begin = 0;    // in `shown`
  size_t padding_end = 0;
  bool needs_logits = true;
};

// The columns that the model ran last, as a graph would have had them: all rows at once.
struct LatestRun {
  std::span<const Row> rows;
  size_t first = 0;
  size_t end = 0;  // 0 before any run
};

// Rows of tokens of one length, and their way through the model. Each prompt has `width` rows, one
// for each beam.
class Batch {
 public:
  // A row's memory does not move until it has `capacity` tokens or is replaced.
  Batch(std::shared_ptr<const Model> model, size_t prompts, size_t width, size_t capacity);
  ~Batch();

  const Model& model() const { return *model_; }
  std::span<Row> rows() { return rows_; }
  std::span<const Row> rows() const { return rows_; }
  size_t prompts() const { return rows_.size() / width_; }
  size_t length() const { return rows_[0].shown.size(); }

  // Adds to each prompt's rows, padding them to the longest. Where a row does not start with the
  // tokens of `hidden`, the model sees those first. A failure changes nothing.
  void append(std::span<const EncodedPrompt> added, std::span<const int32_t> hidden = {});
  void push(std::span<const int32_t> token_of_each_row);
  // After this, a push cannot fail.
  void make_room_to_push();
  // The latest run can still be looked at after these two.
  void rewind(size_t length) noexcept;
  void replace_rows(std::vector<Row> rows) noexcept;

  void set_adapters(const std::vector<AdapterPtr>& adapters);
  // Only rows with the same salt find each other's KV in the prefix cache.
  void set_cache_salt(const std::string& salt);
  // Has `run` look ahead if the options or the model ask for it. That needs a lone row.
  void speculate(const SpeculativeOptions& options, size_t max_length);
  SpeculationStats speculation_stats() const;

  // Scores the rows that need it: with their `best_count` best tokens, or for 0 with all logits.
  // `first` is the first column that is new to the caller.
  void run(size_t first, size_t chunk_size, size_t best_count);
  // The two halves of that, without speculation, for a caller that drives the scheduler itself.
  std::vector<Scheduler::Request> requests(size_t best_count);
  void note_run(size_t first, size_t chunk_size, size_t best_count);
  size_t max_best_count() const { return max_best_count_; }
  // Makes that 0, for a caller who has needed logits once and so is likely to again.
  void prefer_logits() { max_best_count_ = 0; }

  // The latest run's scores. Empty if it gave logits.
  std::span<const Candidate> best(size_t row) const;
  // If it gave only the best, these run the last tokens again, and prefer logits from then on.
  std::span<float> logits();
  std::span<float> logits(size_t row);
  void set_logits(std::span<const float> logits);
  // Those that the latest run or `set_logits` left, if any. The model does not run.
  std::span<const float> held_logits() const;
  LatestRun latest_run() const;
  void set_latest_run(size_t first, size_t end);
  size_t found_tokens() const { return run_found_; }

  bool has_extra_input(const std::string& name) const;
  // A name that is none of the graph's extra inputs is ignored, with a warning.
  void set_input(const std::string& name, std::shared_ptr<const Tensor> tensor);
  ExtraInputs extra_inputs(size_t row) const { return {&inputs_, row / width_, prompts()}; }

  // While set, running the model fails.
  std::atomic<bool> terminated = false;
  std::optional<size_t> max_graph_batch;  // see SequenceStep

 private:
  void append(const EncodedPrompt& prompt, std::span<const int32_t> hidden, size_t end,
              Row& row) const;
  void keep_latest_run(std::vector<Row> rows) noexcept;

  std::shared_ptr<const Model> model_;
  size_t width_;
  std::vector<Row> rows_;
  size_t max_best_count_;
  size_t best_count_ = 0;        // of the latest run
  std::vector<float> logits_;    // empty until they are wanted
  std::vector<Candidate> best_;  // each row has room for the most that the runner gives
  NamedTensors inputs_;
  std::unique_ptr<Speculator> speculator_;
  size_t run_first_ = 0;
  size_t run_end_ = 0;
  size_t run_found_ = 0;
  std::vector<Row> run_rows_;  // the latest run's, once rows_ no longer start with them
};

}  // namespace tokenmill
