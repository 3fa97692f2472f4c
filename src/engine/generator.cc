#include "engine/generator.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "decode/penalties.h"
#include "engine/scheduler.h"

namespace tokenmill {
namespace {

constexpr int32_t kMaxBatchSize = 4096;

void check_range(const char* name, int32_t value, int32_t most, const char* limit = "") {
  if (value < 1 || value > most)
    fail("{} is {}, and should be 1 to {}{}", name, value, limit, most);
}

void check_options(const SearchOptions& options, const Config& config) {
  check_range("max_length", options.max_length, config.context_length, "the context length, ");
  check_range("batch_size", options.batch_size, kMaxBatchSize);
  if (options.num_beams != 1) {
    fail("num_beams is {}, and beam search is not supported yet", options.num_beams);
  }
  check_range("num_return_sequences", options.num_return_sequences, 1, "num_beams, ");
}

// A row of a batch, less its trailing pads. A row of nothing else keeps one.
std::span<const int32_t> without_padding(std::span<const int32_t> row, int32_t pad) {
  while (row.size() > 1 && row.back() == pad) row = row.first(row.size() - 1);
  return row;
}

}  // namespace

Generator::Generator(std::shared_ptr<const Model> model,
                     std::shared_ptr<const SearchOptions> options)
    : model_(std::move(model)),
      options_(std::move(options)),
      // A graph's rotary tables may end before its config's context does.
      capacity_(std::min<size_t>(options_->max_length, model_->scheduler().limits().max_positions)),
      sampler_(*options_, model_->config().vocab_size) {
  check_options(*options_, model_->config());
  const size_t rows = options_->batch_size;
  rows_.reserve(rows);
  while (rows_.size() < rows) {
    rows_.push_back({{}, Sequence(model_->scheduler())});
    rows_.back().shown.reserve(capacity_);  // address space: only the part in use is touched
  }
  next_tokens_.resize(rows);
  logits_.resize(rows * model_->config().vocab_size);
}

size_t Generator::max_length() const {
  return std::min<size_t>(capacity_, std::max(options_->max_length, 1));
}

bool Generator::is_done() const {
  return token_count() >= max_length() || std::ranges::all_of(rows_, &Row::ended);
}

std::span<const int32_t> Generator::sequence(size_t row) const {
  return row < rows_.size() ? rows_[row].shown : std::span<const int32_t>();
}

std::span<float> Generator::logits_of(size_t row) {
  const size_t size = logits_.size() / rows_.size();
  return std::span(logits_).subspan(row * size, size);
}

void Generator::check_running() const {
  if (terminated_) fail("the session is terminated; set terminate_session to \"0\" to go on");
}

void Generator::append_tokens(std::span<const int32_t> tokens) {
  const size_t length = tokens.size() / rows_.size();
  std::vector<std::span<const int32_t>> rows;
  rows.reserve(rows_.size());
  while (rows.size() < rows_.size()) rows.push_back(tokens.subspan(rows.size() * length, length));
  append_rows(rows);
}

void Generator::append_rows(std::span<const std::span<const int32_t>> rows) {
  check_running();
  if (rows.size() != rows_.size()) {
    fail("{} sequences were appended, and batch_size is {}", rows.size(), rows_.size());
  }
  const size_t length = std::ranges::max(rows, {}, &std::span<const int32_t>::size).size();
  check_append(rows, length);
  extend(rows, length);
}

void Generator::check_append(std::span<const std::span<const int32_t>> rows, size_t length) const {
  if (rows_.size() > 1 && token_count() > 0) {
    fail("a batch takes one append; rewind to 0 before another");
  }
  if (token_count() + length > max_length()) {
    fail(
        "{} tokens after the {} already there would pass max_length, {} (the context length is {})",
        length, token_count(), max_length(), model_->config().context_length);
  }
  const int32_t vocab_size = model_->config().vocab_size;
  for (const std::span<const int32_t> row : rows) {
    if (row.empty()) fail("there are no tokens to append");
    for (const int32_t token : row) {
      if (token < 0 || token >= vocab_size) {
        fail("the token id {} is outside the vocabulary, 0 to {}", token, vocab_size - 1);
      }
    }
  }
}

// Adds tokens to the rows and runs them, or fails and leaves the rows as they were.
void Generator::extend(std::span<const std::span<const int32_t>> rows, size_t length) {
  const int32_t pad = model_->config().pad_token_id;
  const size_t count = token_count();  // of the contexts too: only a first append has padding
  try {
    for (size_t row = 0; row < rows_.size(); ++row) {
      rows_[row].context.append(rows_.size() > 1 ? without_padding(rows[row], pad) : rows[row]);
    }
    run_model();
  } catch (...) {
    for (Row& row : rows_) row.context.truncate(count);
    throw;
  }
  for (size_t row = 0; row < rows_.size(); ++row) {
    std::vector<int32_t>& shown = rows_[row].shown;
    shown.resize(count + length, pad);
    std::ranges::copy(rows[row], shown.begin() + count);
    next_tokens_[row] = shown.back();
    rows_[row].ended = false;
  }
  rewound_ = false;
}

void Generator::run_model() {
  // A row of a batch that has ended needs no more logits, unless they all have.
  const bool all_ended = std::ranges::all_of(rows_, &Row::ended);
  std::vector<Scheduler::Request> requests;
  for (size_t row = 0; row < rows_.size(); ++row) {
    if (all_ended || !rows_[row].ended) requests.push_back({&rows_[row].context, logits_of(row)});
  }
  const int32_t chunk_size = options_->chunk_size;
  model_->scheduler().run(requests, terminated_, chunk_size > 0 ? chunk_size : SIZE_MAX);
  logits_pending_ = true;
}

void Generator::make_logits_pending() {
  if (logits_pending_) return;
  check_running();
  if (token_count() == 0) fail("there are no tokens yet: append some first");
  if (!rewound_) return run_model();
  const std::span<const int32_t> removed = next_tokens_;
  extend({&removed, 1}, 1);
}

std::span<const float> Generator::logits() {
  make_logits_pending();
  return logits_;
}

void Generator::set_logits(std::span<const float> logits) {
  if (logits.size() != logits_.size()) {
    fail("{} logits were given, and {} are needed", logits.size(), logits_.size());
  }
  std::ranges::copy(logits, logits_.begin());
  logits_pending_ = true;
  rewound_ = false;
}

void Generator::generate_next_token() {
  check_running();
  if (token_count() >= max_length()) fail("the sequence has reached max_length, {}", max_length());
  if (is_done()) {
    std::ranges::fill(next_tokens_, model_->config().pad_token_id);
    return;
  }
  make_logits_pending();
  if (!is_done()) pick_tokens();  // the token that a rewind removed may have been the last to fit
}

void Generator::pick_tokens() {
  const Config& config = model_->config();
  const auto is_eos = [&](int32_t token) {
    return std::ranges::find(config.eos_token_ids, token) != config.eos_token_ids.end();
  };
  for (size_t index = 0; index < rows_.size(); ++index) {
    Row& row = rows_[index];
    int32_t& next = next_tokens_[index];
    next = config.pad_token_id;
    if (row.ended) continue;
    const History history{row.context.tokens(), token_count(), config.eos_token_ids};
    next = sampler_.pick(penalise(logits_of(index), history, *options_, penalised_), *options_);
    row.ended = is_eos(next);
    if (!row.ended) row.context.append({&next, 1});
  }
  logits_pending_ = false;
  // The step that ends the last row stores nothing.
  if (is_done()) return;
  for (size_t row = 0; row < rows_.size(); ++row) rows_[row].shown.push_back(next_tokens_[row]);
}

void Generator::rewind_to(size_t count) {
  if (count > token_count()) fail("cannot rewind to {} tokens from {}", count, token_count());
  if (count == token_count()) return;
  if (rows_.size() > 1 && count > 0) fail("a batch can rewind only to 0, not to {}", count);
  for (size_t index = 0; index < rows_.size(); ++index) {
    Row& row = rows_[index];
    next_tokens_[index] = count == 0 ? 0 : row.shown[count];
    row.shown.resize(count);
    row.context.truncate(count);
    row.ended = false;
  }
  logits_pending_ = false;
  rewound_ = count > 0;
}

}  // namespace tokenmill
