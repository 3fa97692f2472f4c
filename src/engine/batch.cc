#include "engine/batch.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/out_of_memory.h"
#include "engine/spans.h"
#include "engine/speculator.h"
#include "model/graph_roles.h"

namespace tokenmill {
namespace {

// A row of nothing but pads keeps one.
std::span<const int32_t> without_padding(const EncodedPrompt& prompt, int32_t pad) {
  std::span<const int32_t> row = prompt.tokens;
  const size_t least = prompt.spans.empty() ? 1 : end_of(prompt.spans.back());
  while (row.size() > least && row.back() == pad) row = row.first(row.size() - 1);
  return row;
}

bool ends_in_media(const Sequence& sequence) {
  return !sequence.embedded().empty() &&
         end_of(sequence.embedded().back()) == sequence.tokens().size();
}

void check_fits(const Tensor& tensor, const Signature::Port& port, const std::string& name) {
  if (tensor.type() != port.type) {
    fail("the input \"{}\" takes {}, not {}", name, name_of(port.type), name_of(tensor.type()));
  }
  const auto fits = [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; };
  // A port with no dimensions may be a scalar, or leave its shape open.
  if (!port.shape.empty() && !std::ranges::equal(tensor.shape(), port.shape, fits)) {
    fail("the input \"{}\" takes the shape {}, not {}", name, describe_shape(port.shape),
         describe_shape(tensor.shape()));
  }
}

}  // namespace

void Row::push(int32_t token) {
  context.append({&token, 1});
  shown.push_back(token);
}

Batch::Batch(std::shared_ptr<const Model> model, size_t prompts, size_t width, size_t capacity)
    : model_(std::move(model)),
      width_(width),
      rows_(prompts * width, Row{{}, Sequence(model_->scheduler())}),
      max_best_count_(std::min(model_->scheduler().limits().max_best_count,
                               model_->scheduler().limits().vocab_size)),
      best_(rows_.size() * max_best_count_) {
  for (Row& row : rows_) row.shown.reserve(capacity);  // only the part in use takes memory
}

Batch::~Batch() = default;

void Batch::append(std::span<const EncodedPrompt> added, std::span<const int32_t> hidden) {
  const size_t shown = length();
  const size_t seen = rows_[0].context.tokens().size();  // several rows take only a first append
  size_t end = 0;
  for (const EncodedPrompt& prompt : added) end = std::max(end, shown + prompt.tokens.size());
  try {
    for (size_t row = 0; row < rows_.size(); ++row)
      append(added[row / width_], hidden, end, rows_[row]);
  } catch (...) {
    for (Row& row : rows_) {
      row.context.truncate(seen);
      row.shown.resize(shown);
      row.padding_begin = row.padding_end = 0;
    }
    throw;
  }
}

void Batch::append(const EncodedPrompt& prompt, std::span<const int32_t> hidden, size_t end,
                   Row& row) const {
  const int32_t pad = model_->config().pad_token_id;
  // A lone row has no padding, even if it ends in the pad id, which is often the EOS too.
  const std::span real = prompts() > 1 ? without_padding(prompt, pad) : std::span(prompt.tokens);
  if (real.size() < hidden.size() || !std::ranges::equal(real.first(hidden.size()), hidden)) {
    row.context.append(hidden);
  }
  row.context.append(prompt, real.size());
  row.shown.insert(row.shown.end(), real.begin(), real.end());
  row.shown.resize(end, pad);
  row.padding_begin = prompts() > 1 ? real.size() : 0;
  row.padding_end = prompts() > 1 ? end : 0;
}

void Batch::make_room_to_push() {
  for (Row& row : rows_) {
    row.context.make_room(1);
    reserve_more(row.shown, 1);
  }
}

void Batch::push(std::span<const int32_t> token_of_each_row) {
  make_room_to_push();
  for (size_t row = 0; row < rows_.size(); ++row) rows_[row].push(token_of_each_row[row]);
}

void Batch::rewind(size_t length) noexcept {
  if (speculator_) speculator_->interrupt();
  if (length < run_end_ && run_rows_.empty()) {
    if_memory_allows([&] { keep_latest_run(rows_); });
    if (run_rows_.empty()) set_latest_run(0, 0);
  }
  for (Row& row : rows_) {
    row.context.truncate(length == 0 ? 0 : row.context.tokens().size() + length - row.shown.size());
    row.shown.resize(length);
    if (length == 0) row.padding_begin = row.padding_end = 0;
  }
}

void Batch::replace_rows(std::vector<Row> rows) noexcept {
  keep_latest_run(std::exchange(rows_, std::move(rows)));
}

// Tokens alone: holding their pages would make each later step copy one.
void Batch::keep_latest_run(std::vector<Row> rows) noexcept {
  if (!run_rows_.empty()) return;
  run_rows_ = std::move(rows);
  for (Row& row : run_rows_) row.context.forget_from(0);
}

void Batch::set_adapters(const std::vector<AdapterPtr>& adapters) {
  if (speculator_) speculator_->interrupt();
  for (Row& row : rows_) row.context.set_adapters(adapters);
}

void Batch::set_cache_salt(const std::string& salt) {
  if (speculator_) speculator_->interrupt();
  for (Row& row : rows_) row.context.set_cache_salt(salt);
}

void Batch::speculate(const SpeculativeOptions& options, size_t max_length) {
  if (options.ngram_chained_lookup && options.ngram_size == 0) {
    fail("ngram_chained_lookup is on, and needs an ngram_size");
  }
  if (options.ngram_size == 0 && (model_->draft() == nullptr || rows_.size() > 1)) return;
  if (rows_.size() > 1) fail("prompt lookup needs a batch_size and num_beams of 1");
  speculator_ = std::make_unique<Speculator>(*model_, options, max_length);
}

SpeculationStats Batch::speculation_stats() const {
  return speculator_ ? speculator_->stats() : SpeculationStats{};
}

std::vector<Scheduler::Request> Batch::requests(size_t best_count) {
  const size_t logit_count = best_count > 0 ? 0 : model_->config().vocab_size;
  if (logits_.empty()) logits_.resize(rows_.size() * logit_count);
  std::vector<Scheduler::Request> requests;
  for (size_t row = 0; row < rows_.size(); ++row) {
    if (!rows_[row].needs_logits) continue;
    requests.push_back(
        {.sequence = &rows_[row].context,
         .logits = std::span(logits_).subspan(row * logit_count, logit_count),
         .extra_inputs = extra_inputs(row),
         .best = std::span(best_).subspan(row * (best_.size() / rows_.size()), best_count),
         .best_count = best_count,
         .max_graph_batch = max_graph_batch});
  }
  return requests;
}

void Batch::run(size_t first, size_t chunk_size, size_t best_count) {
  const bool goes_on =
      first > 0 && first == run_end_ && first + 1 == length() && !ends_in_media(rows_[0].context);
  if (speculator_ && goes_on && best_count == best_count_) {
    speculator_->score(requests(best_count)[0], terminated);
  } else {
    if (speculator_) speculator_->interrupt();
    model_->scheduler().run(requests(best_count), terminated, chunk_size);
  }
  note_run(first, chunk_size, best_count);
}

void Batch::note_run(size_t first, size_t chunk_size, size_t best_count) {
  best_count_ = best_count;
  // GenAI runs a lone prompt's chunks one by one, so its latest run is the last of them.
  run_first_ = first == 0 && prompts() == 1 ? (length() - 1) / chunk_size * chunk_size : first;
  run_end_ = length();
  run_found_ = rows_[0].context.found();
  run_rows_.clear();
}

std::span<const Candidate> Batch::best(size_t row) const {
  return std::span(best_).subspan(row * (best_.size() / rows_.size()), best_count_);
}

std::span<float> Batch::logits() {
  if (best_count_ > 0) {
    prefer_logits();
    if (speculator_) speculator_->interrupt();
    model_->scheduler().run(requests(0), terminated);
    best_count_ = 0;
  }
  return logits_;
}

std::span<float> Batch::logits(size_t row) {
  const size_t size = model_->config().vocab_size;
  return logits().subspan(row * size, size);
}

void Batch::set_logits(std::span<const float> logits) {
  const size_t size = rows_.size() * model_->config().vocab_size;
  if (logits.size() != size) fail("{} logits were given, and {} are needed", logits.size(), size);
  logits_.assign(logits.begin(), logits.end());
  prefer_logits();
  if (std::exchange(best_count_, 0) > 0 && speculator_) speculator_->interrupt();
}

std::span<const float> Batch::held_logits() const {
  return best_count_ == 0 ? logits_ : std::span<const float>();
}

void Batch::set_latest_run(size_t first, size_t end) {
  run_first_ = first;
  run_end_ = end;
}

LatestRun Batch::latest_run() const {
  return {run_rows_.empty() ? rows_ : run_rows_, run_first_, run_end_};
}

bool Batch::has_extra_input(const std::string& name) const {
  return model_->signature().inputs.contains(name) &&
         !find_role(model_->config().decoder.inputs, name);
}

void Batch::set_input(const std::string& name, std::shared_ptr<const Tensor> tensor) {
  if (!has_extra_input(name)) {
    return log::warning(formatted("the model has no extra input \"{}\", so it is ignored", name));
  }
  check_fits(*tensor, model_->signature().inputs.at(name), name);
  inputs_[name] = std::move(tensor);
}

}  // namespace tokenmill
