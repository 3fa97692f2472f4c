#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "engine/model.h"
#include "model/search_options.h"

namespace tokenmill {

// Rows of tokens that grow in step. One thread uses it at a time, set_terminated aside. A call
// that fails changes nothing.
class Generator {
 public:
  // It keeps reading `options`, so that a later change applies from the next token.
  Generator(std::shared_ptr<const Model> model, std::shared_ptr<const SearchOptions> options);
  ~Generator();

  // `tokens` is cut into batch_size equal rows. Runs the model.
  void append_tokens(std::span<const int32_t> tokens);
  // Needs batch_size rows, and pads them on the right.
  void append_rows(std::span<const std::span<const int32_t>> rows);
  void generate_next_token();
  void rewind_to(size_t count);

  bool is_done() const;
  size_t token_count() const;
  size_t row_count() const;
  // The latest token of each row.
  std::span<const int32_t> next_tokens() const;
  // Empty for a row that does not exist. The memory stays valid for the generator's life.
  std::span<const int32_t> sequence(size_t row) const;

  // Raw scores for the coming token, vocab_size for each row. Runs the model if they are due.
  std::span<const float> logits();
  void set_logits(std::span<const float> logits);

  // While set, running the model fails. Safe from any thread, and from a signal handler.
  void set_terminated(bool terminated) noexcept;
  bool is_terminated() const noexcept;

  const Model& model() const;
};

}  // namespace tokenmill
