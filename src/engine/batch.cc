#include "engine/batch.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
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
  const int32_t pad = model_->config().pad_token_id;
  size_t end = 0;
  for (const EncodedPrompt& prompt : added) end = std::max(end, length() + prompt.tokens.size());
  for (size_t index = 0; index < rows_.size(); ++index) {
    Row& row = rows_[index];
    const EncodedPrompt& prompt = added[index / width_];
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
}

void Batch::push(std::span<const int32_t> token_of_each_row) {
  for (size_t index = 0; index < rows_.size(); ++index) {
    rows_[index].context.append(token_of_each_row.subspan(index, 1));
    rows_[index].shown.push_back(token_of_each_row[index]);
  }
}

void Batch::rewind(size_t length) {
  if (speculator_) speculator_->interrupt();
  if (length < run_end_ && run_rows_.empty()) keep_latest_run(rows_);
  for (Row& row : rows_) {
    row.context.truncate(length == 0 ? 0 : row.context.tokens().size() + length - row.shown.size());
    row.shown.resize(length);
    if (length == 0) row.padding_begin = row.padding_end = 0;
  }
}

void Batch::reorder(std::span<const size_t> parents) {
  std::vector<Row> rows;
  rows.reserve(parents.size());
  for (const size_t parent : parents) rows.push_back(rows_[parent]);
  keep_latest_run(std::exchange(rows_, std::move(rows)));
}

// Tokens alone: holding their pages would make each later step copy one.
void Batch::keep_latest_run(std::vector<Row> rows) {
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
