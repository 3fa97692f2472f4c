#include "engine/generator.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "engine/run_report.h"
#include "engine/scheduler.h"

namespace tokenmill {
namespace {

constexpr int32_t kMaxRows = 4096;
constexpr int32_t kMaxBeams = 32;

void check_range(const char* name, int32_t value, int32_t most, const char* limit = "") {
  if (value < 1 || value > most) {
    fail("{} is {}, and should be 1 to {}{}", name, value, limit, most);
  }
}

// Checks the options, and returns the most tokens that a row can take.
size_t capacity_of(const GeneratorParams& params, const Model& model) {
  const SearchOptions& options = params.search;
  check_range("max_length", options.max_length, model.config().context_length,
              "the context length, ");
  check_range("num_beams", options.num_beams, kMaxBeams);
  check_range("num_return_sequences", options.num_return_sequences, options.num_beams,
              "num_beams, ");
  const size_t prompts = params.prompt.size();
  check_range("batch_size", prompts > 0 ? static_cast<int32_t>(prompts) : options.batch_size,
              kMaxRows / options.num_beams);
  // A graph's rotary tables may end before its config's context does.
  const size_t hidden = prompts > 0 ? model.tokenizer().opening_tokens().size() : 0;
  return std::min<size_t>(options.max_length, model.scheduler().limits().max_positions - hidden);
}

void log_tokens(log::Topic topic, std::span<const int32_t> tokens) {
  if (!log::is_on(topic)) return;
  const Tensor tensor(ElementType::kInt32, {std::ssize(tokens)},
                      const_cast<int32_t*>(tokens.data()));
  log::write_tensor(topic, "tokens", tensor, true);
}

}  // namespace

Generator::Generator(const std::shared_ptr<const Model>& model,
                     std::shared_ptr<const GeneratorParams> params)
    : params_(std::move(params)),
      capacity_(capacity_of(*params_, *model)),
      batch_(model, params_->prompt.empty() ? params_->search.batch_size : params_->prompt.size(),
             params_->search.num_beams, capacity_),
      next_tokens_(batch_.rows().size()) {
  const SearchOptions& options = params_->search;
  const bool has_prompt = !params_->prompt.empty();
  picker_ = options.num_beams > 1
                ? make_beam_picker(batch_, options, capacity_)
                : make_row_picker(batch_, options, has_prompt || model->settings().keep_eos);
  batch_.max_graph_batch = params_->max_graph_batch;
  batch_.speculate(params_->speculative, capacity_);
  for (const auto& [name, tensor] : params_->model_inputs) batch_.set_input(name, tensor);
  if (has_prompt) take_prompt(params_->prompt);
}

// The model runs later, so that inputs can be set first. GenAI 0.5's tokenizer added a BOS that
// today's does not, so the model is given one where a row lacks it.
void Generator::take_prompt(const std::vector<std::vector<int32_t>>& prompt) {
  const std::vector<std::span<const int32_t>> rows(prompt.begin(), prompt.end());
  check_append(rows, max_length() - 1);
  batch_.append(rows, model().tokenizer().opening_tokens());
  note_append();
}

size_t Generator::max_length() const {
  return std::min<size_t>(capacity_, std::max(params_->search.max_length, 1));
}

std::span<const int32_t> Generator::sequence(size_t index) const {
  return index < sequence_count() ? picker_->result(index) : std::span<const int32_t>();
}

void Generator::check_running() const {
  if (is_terminated()) fail("the session is terminated; set terminate_session to \"0\" to go on");
}

void Generator::check_append(TokenRows rows, size_t limit) const {
  if (rows.size() != batch_.prompts()) {
    fail("{} sequences were appended, and batch_size is {}", rows.size(), batch_.prompts());
  }
  if (batch_.rows().size() > 1 && token_count() > 0) {
    fail("a batch or a beam search takes one append, and this one has {} tokens", token_count());
  }
  const Config& config = model().config();
  for (const std::span<const int32_t> row : rows) {
    if (row.empty()) fail("there are no tokens to append");
    if (token_count() + row.size() > limit) {
      fail(
          "{} tokens after the {} already there do not fit max_length, {} (the context length is "
          "{})",
          row.size(), token_count(), max_length(), config.context_length);
    }
    check_token_ids(row, config.vocab_size);
  }
}

void Generator::append_tokens(std::span<const int32_t> tokens) {
  append_rows(cut_into_rows(tokens, batch_.prompts()));
}

void Generator::append_rows(TokenRows rows) { append_and_run(rows, best_count()); }

int32_t Generator::sample_after(std::span<const int32_t> tokens, RowSampler& sampler,
                                const SearchOptions& options) {
  append_and_run({&tokens, 1}, sampler.best_count(batch_, options));
  int32_t token = 0;
  sampler.sample(batch_, options, {&token, 1});
  return token;
}

void Generator::append_and_run(TokenRows rows, size_t best_count) {
  check_running();
  check_append(rows, max_length());
  const size_t count = token_count();
  try {
    batch_.append(rows);
    run_model(count, best_count);
  } catch (...) {
    batch_.rewind(count);
    throw;
  }
  note_append();
  for (const std::span<const int32_t> row : rows) log_tokens(log::Topic::kAppendNextTokens, row);
}

void Generator::note_append() {
  for (size_t row = 0; row < next_tokens_.size(); ++row) {
    next_tokens_[row] = batch_.rows()[row].shown.back();
  }
  picker_->restart();
  rewound_ = false;
}

void Generator::run_model(size_t first, size_t best_count) {
  const auto start = std::chrono::system_clock::now();
  const int32_t chunk_size = params_->search.chunk_size;
  // Logging the logits needs them.
  if (log::is_on(log::Topic::kModelLogits)) best_count = 0;
  batch_.run(first, chunk_size > 0 ? chunk_size : SIZE_MAX, best_count);
  picker_->scored();
  logits_pending_ = false;  // the old ones are gone, should a report fail
  if (!profile_prefix_.empty()) write_profile(profile_prefix_, batch_.latest_run(), start);
  log_run(batch_, graph_tensors());
  logits_pending_ = true;
}

void Generator::make_logits_pending() {
  if (logits_pending_) return;
  check_running();
  if (token_count() == 0) fail("there are no tokens yet: append some first");
  if (rewound_) return append_tokens(std::vector(next_tokens_));
  run_model(batch_.latest_run().end == 0 ? 0 : token_count() - 1, best_count());
}

std::span<const float> Generator::logits() {
  batch_.prefer_logits();
  make_logits_pending();
  return batch_.logits();
}

void Generator::set_logits(std::span<const float> logits) {
  batch_.set_logits(logits);
  logits_pending_ = true;
  rewound_ = false;
}

void Generator::generate_next_token() {
  check_running();
  if (token_count() >= max_length()) fail("the sequence has reached max_length, {}", max_length());
  if (picker_->ended()) {
    std::ranges::fill(next_tokens_, model().config().pad_token_id);
    return;
  }
  make_logits_pending();
  if (is_done()) return;  // the token that a rewind removed was the last to fit
  picker_->pick(params_->search, next_tokens_);
  logits_pending_ = false;
  log_pick();
}

void Generator::log_pick() const {
  using enum log::Topic;
  log_tokens(kGenerateNextToken, next_tokens_);
  if (picker_->ended()) {
    log::write(kHitEos, "every sequence has ended");
  } else if (is_done()) {
    log::write(kHitMaxLength, formatted("the sequences have {} tokens", token_count()));
  }
}

void Generator::rewind_to(size_t count) {
  if (count > token_count()) fail("cannot rewind to {} tokens from {}", count, token_count());
  if (count == token_count()) return;
  if (batch_.rows().size() > batch_.prompts()) fail("a beam search cannot rewind to {}", count);
  if (batch_.prompts() > 1 && count > 0) fail("a batch can rewind only to 0, not to {}", count);
  const int32_t removed = count == 0 ? 0 : batch_.rows()[0].shown[count];
  batch_.rewind(count);
  std::ranges::fill(next_tokens_, removed);
  picker_->restart();
  logits_pending_ = false;
  rewound_ = count > 0;
}

GraphTensors Generator::graph_tensors() const {
  const bool shared =
      params_->search.past_present_share_buffer && batch_.rows().size() == batch_.prompts();
  return {batch_, shared ? std::optional(capacity_) : std::nullopt};
}

Tensor Generator::output(const std::string& name) const {
  check_running();
  return graph_tensors().output(name);
}

void Generator::set_model_input(const std::string& name, std::shared_ptr<const Tensor> tensor) {
  batch_.set_input(name, std::move(tensor));
}

void Generator::set_active_adapter(const std::shared_ptr<const Adapters>& adapters,
                                   const std::string& name) {
  if (&adapters->model() != &model()) fail("the adapter \"{}\" is another model's", name);
  if (adapters_ && adapters_ != adapters) {
    fail("the adapter \"{}\" is not in the set that this generator uses already", name);
  }
  const AdapterPtr adapter = adapters->find(name);
  std::erase(active_adapters_, adapter);
  active_adapters_.push_back(adapter);
  adapters_ = adapters;
  batch_.set_adapters(active_adapters_);
}

void Generator::set_runtime_option(std::string_view key, std::string_view value) {
  if (key == "terminate_session") {
    if (value != "0" && value != "1") fail("{} must be \"0\" or \"1\", not \"{}\"", key, value);
    batch_.terminated = value == "1";
  } else if (key == "enable_profiling") {
    profile_prefix_ = value == "0" ? "" : value;
  } else {
    log::warning(formatted("the runtime option \"{}\" is unknown, and is ignored", key));
  }
}

std::vector<std::vector<int32_t>> generate(const std::shared_ptr<const Model>& model,
                                           const std::shared_ptr<const GeneratorParams>& params) {
  if (params->prompt.empty()) fail("the params hold no prompt: set their input ids first");
  Generator generator(model, params);
  while (!generator.is_done()) generator.generate_next_token();
  std::vector<std::vector<int32_t>> sequences(generator.sequence_count());
  for (size_t index = 0; index < sequences.size(); ++index) {
    sequences[index].assign(generator.sequence(index).begin(), generator.sequence(index).end());
  }
  return sequences;
}

}  // namespace tokenmill
