#include "engine/generator.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/out_of_memory.h"
#include "engine/run_report.h"
#include "engine/scheduler.h"

namespace tokenmill {
namespace {

constexpr int32_t kMaxRows = 4096;

void check_range(const char* name, int32_t value, int32_t most, const char* limit = "") {
  if (value < 1 || value > most) {
    fail("{} is {}, and should be 1 to {}{}", name, value, limit, most);
  }
}

// GenAI 0.5's tokenizer added a BOS that today's does not, so the model is given one where a row of
// that version's prompt lacks it. Whisper's prompts spell out their own start.
std::span<const int32_t> hidden_tokens(const Model& model) {
  if (model.config().type == "whisper") return {};
  return model.tokenizer().opening_tokens();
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
  const size_t hidden = prompts > 0 ? hidden_tokens(model).size() : 0;
  return std::min<size_t>(options.max_length, model.scheduler().limits().max_positions - hidden);
}

std::shared_ptr<const Tensor> padded(TokenRows rows, int32_t pad) {
  const int64_t length = std::ssize(std::ranges::max(rows, {}, &std::span<const int32_t>::size));
  auto ids = std::make_shared<Tensor>(ElementType::kInt32, std::vector{std::ssize(rows), length});
  std::ranges::fill(ids->int32s(), pad);
  for (size_t row = 0; row < rows.size(); ++row) {
    std::ranges::copy(rows[row], &ids->int32s()[row * length]);
  }
  return ids;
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
    : Generator(model, std::move(params), WithoutPrompt()) {
  if (!params_->prompt.empty()) take_prompt(params_->prompt);
}

Generator::Generator(const std::shared_ptr<const Model>& model,
                     std::shared_ptr<const GeneratorParams> params, WithoutPrompt)
    : params_(std::move(params)),
      capacity_(capacity_of(*params_, *model)),
      batch_(model, params_->prompt.empty() ? params_->search.batch_size : params_->prompt.size(),
             params_->search.num_beams, capacity_),
      next_tokens_(batch_.rows().size()) {
  const SearchOptions& options = params_->search;
  const bool has_prompt = !params_->prompt.empty();
  if (params_->guidance && options.num_beams > 1) {
    fail("num_beams is {}, and beam search cannot take guidance", options.num_beams);
  }
  picker_ = options.num_beams > 1
                ? make_beam_picker(batch_, options, capacity_)
                : make_row_picker(batch_, *params_, has_prompt || model->settings().keep_eos);
  batch_.max_graph_batch = params_->max_graph_batch;
  batch_.speculate(params_->speculative, capacity_);
  for (const auto& [name, tensor] : params_->model_inputs) set_model_input(name, tensor);
}

// The decoder runs later, so that its inputs can be set first.
void Generator::take_prompt(const std::vector<std::vector<int32_t>>& prompt) {
  const std::vector<std::span<const int32_t>> rows(prompt.begin(), prompt.end());
  const std::vector<EncodedPrompt> prompts = encode(rows, std::exchange(waiting_media_, {}));
  check_append(prompts, max_length() - 1);
  batch_.append(prompts, hidden_tokens(model()));
  note_append(prompts);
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

void Generator::check_room(size_t rows, size_t length, size_t limit) const {
  if (rows != batch_.prompts()) {
    fail("{} sequences were appended, and batch_size is {}", rows, batch_.prompts());
  }
  if (batch_.rows().size() > 1 && token_count() > 0) {
    fail("a batch or a beam search takes one append, and this one has {} tokens", token_count());
  }
  if (length == 0) fail("there are no tokens to append");
  if (token_count() + length > limit) {
    fail(
        "{} tokens after the {} already there do not fit max_length, {} (the context length is {})",
        length, token_count(), max_length(), model().config().context_length);
  }
}

void Generator::check_append(std::span<const EncodedPrompt> prompts, size_t limit) const {
  if (prompts.empty()) check_room(0, 0, limit);
  for (const EncodedPrompt& prompt : prompts) {
    check_room(prompts.size(), prompt.tokens.size(), limit);
    check_token_ids(prompt.tokens, prompt.spans, model().config().vocab_size);
  }
}

std::vector<EncodedPrompt> Generator::encode(TokenRows rows, NamedTensors media) const {
  if (media.empty() || rows.empty()) {
    std::vector<EncodedPrompt> prompts(rows.size());
    for (size_t row = 0; row < rows.size(); ++row) {
      prompts[row].tokens.assign(rows[row].begin(), rows[row].end());
      if (token_count() == 0 && row < memories_.size()) prompts[row].memory = memories_[row];
    }
    return prompts;
  }
  // Encoders take seconds, so what cannot be appended fails first.
  check_running();
  for (const std::span<const int32_t> row : rows) check_room(rows.size(), row.size(), max_length());
  media["input_ids"] = padded(rows, model().config().pad_token_id);
  return model().media_encoder()->encode(media, batch_.terminated);
}

void Generator::append_tokens(std::span<const int32_t> tokens) {
  append_rows(cut_into_rows(tokens, batch_.prompts()));
}

void Generator::append_rows(TokenRows rows) {
  append_prompts(encode(rows, waiting_media_));
  waiting_media_.clear();
}

void Generator::append_prompts(std::span<const EncodedPrompt> prompts) {
  append_and_run(prompts, best_count());
}

void Generator::set_inputs(const NamedTensors& tensors) {
  if (model().media_encoder() == nullptr) {
    fail(
        "a model of type \"{}\" takes only tokens, not a processor's tensors: it has no encoder "
        "for images or audio",
        model().config().type);
  }
  NamedTensors waiting = waiting_media_;
  try {
    for (const auto& [name, tensor] : tensors) {
      if (name != "input_ids") set_model_input(name, tensor);
    }
    const auto ids = tensors.find("input_ids");
    if (ids != tensors.end()) append_rows(rows_of(*ids->second));
  } catch (...) {
    waiting_media_ = std::move(waiting);
    throw;
  }
}

int32_t Generator::sample_after(std::span<const int32_t> tokens, RowSampler& sampler,
                                const SearchOptions& options) {
  return sample_after(encode({&tokens, 1}, {})[0], sampler, options);
}

int32_t Generator::sample_after(const EncodedPrompt& prompt, RowSampler& sampler,
                                const SearchOptions& options) {
  append_and_run({&prompt, 1}, sampler.best_count(batch_, options));
  int32_t token = 0;
  sampler.sample(batch_, options, {&token, 1});
  return token;
}

void Generator::append_and_run(std::span<const EncodedPrompt> prompts, size_t best_count) {
  check_running();
  check_append(prompts, max_length());
  const size_t count = token_count();
  if (prompts[0].memory) memories_.reserve(prompts.size());
  batch_.append(prompts);
  try {
    run_model(count, best_count);
  } catch (...) {
    batch_.rewind(count);
    throw;
  }
  note_append(prompts);
  for (const EncodedPrompt& prompt : prompts) {
    if_memory_allows([&] { log_tokens(log::Topic::kAppendNextTokens, prompt.tokens); });
  }
}

void Generator::note_append(std::span<const EncodedPrompt> prompts) {
  for (size_t row = 0; row < next_tokens_.size(); ++row) {
    next_tokens_[row] = batch_.rows()[row].shown.back();
  }
  if (prompts[0].memory) {
    memories_.clear();
    for (const EncodedPrompt& prompt : prompts) memories_.push_back(prompt.memory);
  }
  picker_->restart();
  removed_.reset();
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
  if_memory_allows([&] { log_run(batch_, graph_tensors()); });
  logits_pending_ = true;
}

void Generator::make_logits_pending() {
  if (logits_pending_) return;
  check_running();
  if (token_count() == 0) fail("there are no tokens yet: append some first");
  if (removed_) return append_prompts(std::vector{*removed_});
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
  removed_.reset();
}

void Generator::generate_next_token() {
  check_running();
  if (token_count() >= max_length()) fail("the sequence has reached max_length, {}", max_length());
  if (picker_->ended()) {
    std::ranges::fill(next_tokens_, model().config().pad_token_id);
    return;
  }
  if (!picker_->skip_ahead(next_tokens_) && !pick()) return;
  logits_pending_ = false;
  if_memory_allows([this] { log_pick(); });
}

// False if the token that a rewind removed, which comes back first, was the last to fit.
bool Generator::pick() {
  std::optional<EncodedPrompt> removed = removed_;
  make_logits_pending();
  if (is_done()) return false;
  try {
    picker_->pick(params_->search, next_tokens_);
  } catch (...) {
    if (removed) {
      batch_.rewind(token_count() - 1);
      removed_ = std::move(removed);
      logits_pending_ = false;
    }
    throw;
  }
  return true;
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
  const size_t position = context().tokens().size() + count - token_count();
  removed_ = count == 0 ? std::nullopt : std::optional(context().slice(position, position + 1));
  batch_.rewind(count);
  std::ranges::fill(next_tokens_, removed_ ? removed_->tokens[0] : 0);
  picker_->rewound();
  picker_->restart();
  logits_pending_ = false;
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
  if (model().media_encoder() == nullptr || batch_.has_extra_input(name)) {
    return batch_.set_input(name, std::move(tensor));
  }
  waiting_media_[name] = std::move(tensor);
}

void Generator::set_active_adapter(const std::shared_ptr<const Adapters>& adapters,
                                   const std::string& name) {
  if (&adapters->model() != &model()) fail("the adapter \"{}\" is another model's", name);
  if (adapters_ && adapters_ != adapters) {
    fail("the adapter \"{}\" is not in the set that this generator uses already", name);
  }
  const AdapterPtr adapter = adapters->find(name).loaded;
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
