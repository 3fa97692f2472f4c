#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "decode/sampler.h"
#include "engine/model.h"
#include "engine/sequence.h"
#include "model/search_options.h"

namespace tokenmill {

// Rows of tokens that grow in step. One thread uses it at a time, set_terminated aside. A call
// that fails changes nothing.
class Generator {
 public:
  // It keeps reading `options`, so that a later change applies from the next token.
  Generator(std::shared_ptr<const Model> model, std::shared_ptr<const SearchOptions> options);

  // `tokens` is cut into batch_size equal rows. Runs the model.
  void append_tokens(std::span<const int32_t> tokens);
  // Needs batch_size rows, and pads them on the right.
  void append_rows(std::span<const std::span<const int32_t>> rows);
  void generate_next_token();
  void rewind_to(size_t count);

  bool is_done() const;
  size_t token_count() const { return rows_[0].shown.size(); }
  size_t row_count() const { return rows_.size(); }
  // The latest token of each row.
  std::span<const int32_t> next_tokens() const { return next_tokens_; }
  // Empty for a row that does not exist. The memory stays valid for the generator's life.
  std::span<const int32_t> sequence(size_t row) const;

  // Raw scores for the coming token, vocab_size for each row. Runs the model if they are due.
  std::span<const float> logits();
  void set_logits(std::span<const float> logits);

  // While set, running the model fails. Safe from any thread, and from a signal handler.
  void set_terminated(bool terminated) noexcept { terminated_ = terminated; }
  bool is_terminated() const noexcept { return terminated_; }

  const Model& model() const { return *model_; }

 private:
  struct Row {
    std::vector<int32_t> shown;  // with padding; its capacity is fixed, so it never moves
    Sequence context;            // without
    bool ended = false;
  };

  size_t max_length() const;
  void check_running() const;
  void check_append(std::span<const std::span<const int32_t>> rows, size_t length) const;
  void make_logits_pending();
  void extend(std::span<const std::span<const int32_t>> rows, size_t length);
  void run_model();
  void pick_tokens();
  std::span<float> logits_of(size_t row);

  std::shared_ptr<const Model> model_;
  std::shared_ptr<const SearchOptions> options_;
  size_t capacity_;  // max_length at creation
  Sampler sampler_;
  std::vector<Row> rows_;
  std::vector<int32_t> next_tokens_;
  std::vector<float> logits_;
  std::vector<float> penalised_;
  bool logits_pending_ = false;
  // After a rewind, next_tokens_ has the first token removed, which goes back if none is appended.
  bool rewound_ = false;
  std::atomic<bool> terminated_ = false;
};

}  // namespace tokenmill
