#include "tasks/chat.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/stopwatch.h"
#include "engine/row_sampler.h"
#include "engine/scheduler.h"
#include "tasks/prompt_writer.h"
#include "tasks/reply_guide.h"
#include "tasks/reply_stream.h"

namespace tokenmill {
namespace {

// One sequence that may fill the context, whatever search the model's config asks for.
std::shared_ptr<GeneratorParams> cache_params(const Model& model) {
  const Config& config = model.config();
  if (config.type == "whisper") {
    fail(
        "a Whisper model takes speech and cannot chat: use `tokenmill transcribe`, or a "
        "Transcriber");
  }
  auto params = std::make_shared<GeneratorParams>();
  params->search.max_length = config.context_length;
  params->search.chunk_size = config.search.chunk_size;
  params->speculative = config.speculative;
  const bool has_drafter = config.speculative.ngram_size > 0 || model.draft() != nullptr;
  if (!has_drafter && model.settings().chat_prompt_lookup && model.scheduler().limits().bit_exact) {
    // With its new token, the longest draft fills two of the kernels' small tiles.
    params->speculative = {.max_draft_tokens = 7, .ngram_size = 2};
  }
  return params;
}

// No span crosses the cut.
EncodedPrompt without_first(size_t count, EncodedPrompt prompt) {
  prompt.tokens.erase(prompt.tokens.begin(), prompt.tokens.begin() + static_cast<ptrdiff_t>(count));
  std::erase_if(prompt.spans, [count](const EmbeddedSpan& span) { return span.first < count; });
  for (EmbeddedSpan& span : prompt.spans) span.first -= count;
  return prompt;
}

}  // namespace

struct Chat::Prompt : ExpandedPrompt {
  History history;
  std::string text;
};

struct Chat::Reply {
  Reply(Prompt first_prompt, ChatOptions chosen, const std::shared_ptr<const Tokenizer>& tokenizer,
        const Model& model)
      : options(std::move(chosen)),
        prompt(std::move(first_prompt)),
        sampler(options.search, model.config().vocab_size),
        stream(tokenizer, options, prompt.text, token_before(model.config())) {
    sampler.biases.emplace(options.logit_bias, options.frequency_penalty, options.presence_penalty);
    if (auto guide = guide_for(options, prompt.text, model)) {
      sampler.guides.push_back(std::move(*guide));
    }
  }

  // SentencePiece puts a space before a text, which the decoder drops after a special token.
  int32_t token_before(const Config& config) const {
    const bool starts_text = !options.raw && !config.eos_token_ids.empty();
    return starts_text ? config.eos_token_ids[0] : prompt.tokens.back();
  }

  ChatOptions options;
  Prompt prompt;
  RowSampler sampler;
  ReplyStream stream;

  bool prompt_has_run = false;
  std::vector<int32_t> tokens;            // the model has yet to run the last
  StopReason ending = StopReason::kNone;  // set once no more will come
  std::vector<ReplyPiece> handed_out;
  std::vector<std::pair<std::string, std::string>> tool_results;
};

Chat::Chat(const std::shared_ptr<const Model>& model, std::string_view options)
    : tokenizer_(model->tokenizer().get()),
      template_(tokenizer_folder(model->config())),
      generator_(model, cache_params(*model)),
      images_(*model),
      options_(options) {
  options_with({});
}

Chat::~Chat() = default;

ChatOptions Chat::options_with(std::string_view overrides) const {
  const Model& model = generator_.model();
  // A graph's rotary tables may end before its config's context does.
  const size_t context =
      std::min<size_t>(model.config().context_length, model.scheduler().limits().max_positions);
  return read_chat_options({options_, overrides}, model.config(), context);
}

// The generator's flag is the only one, so that no cancellation can be seen by half.
void Chat::set_cancelled(bool cancelled) noexcept {
  generator_.set_runtime_option("terminate_session", cancelled ? "1" : "0");
}

void Chat::send(std::optional<std::string_view> text, std::span<const Image> images,
                std::string_view options) {
  // Cleared first, as writing a long prompt takes long enough for a cancellation to come.
  const bool was_cancelled = generator_.is_terminated();
  set_cancelled(false);
  try {
    ChatOptions chosen = options_with(options);
    History before = history();
    History asked = before;
    if (text || !images.empty()) asked.add_user_message(text.value_or(""), images_.take(images));
    Prompt prompt = write_prompt(asked, chosen);
    if (prompt.tokens.size() >= chosen.max_context_tokens && chosen.drop_turns &&
        asked.turn_count() > 1) {
      prompt = make_room(asked, chosen, 0);
    }
    if (prompt.tokens.size() >= chosen.max_context_tokens) {
      fail("the prompt has {} tokens, and the context of {} must hold the reply as well",
           prompt.tokens.size(), chosen.max_context_tokens);
    }
    reply_ = std::make_unique<Reply>(std::move(prompt), std::move(chosen), tokenizer_,
                                     generator_.model());
    history_ = std::move(before);
    stop_reason_ = StopReason::kNone;
    usage_ = {.prompt_tokens = reply_->prompt.tokens.size(),
              .dropped_messages = asked.size() - reply_->prompt.history.size()};
  } catch (...) {
    if (was_cancelled) cancel();
    throw;
  }
}

Chat::Prompt Chat::write_prompt(History history, const ChatOptions& options) const {
  std::string text = prompt_for(history.messages(), options, template_, images_.processor());
  ExpandedPrompt expanded = tokenise(text, history, options.raw);
  if (expanded.tokens.empty()) fail("the prompt has no tokens");
  return {std::move(expanded), std::move(history), std::move(text)};
}

// A template writes any BOS itself.
ExpandedPrompt Chat::tokenise(std::string_view text, const History& history, bool raw) const {
  if (images_.processor() == nullptr) return {tokenizer_->encode(text, raw)};
  std::vector<ImageLayout> layouts;
  for (const ImagePtr& image : history.images()) layouts.push_back(image->layout);
  ExpandedPrompt expanded = images_.processor()->expand(text, layouts);
  if (raw) {
    const std::span opening = generator_.model().tokenizer().opening_tokens();
    expanded.tokens.insert(expanded.tokens.begin(), opening.begin(), opening.end());
    for (size_t& start : expanded.image_starts) start += opening.size();
  }
  return expanded;
}

// Dropping a turn means running all the later ones again. Freeing a quarter of the context each
// time keeps that to three tokens for each new one. The latest turn always stays.
Chat::Prompt Chat::make_room(const History& history, const ChatOptions& options,
                             size_t reply_tokens) const {
  const auto without = [&](size_t turns) {
    return write_prompt(history.without_oldest_turns(turns), options);
  };
  const auto is_too_few = [&](size_t turns) {
    return without(turns).tokens.size() + reply_tokens > options.max_context_tokens * 3 / 4;
  };
  const auto counts = std::views::iota(size_t{1}, history.turn_count() - 1);
  return without(1 + (std::ranges::partition_point(counts, is_too_few) - counts.begin()));
}

std::optional<ReplyPiece> Chat::next() {
  try {
    while (reply_ && !generator_.is_terminated()) {
      if (std::optional<ReplyPiece> piece = reply_->stream.take_piece()) {
        return hand_out(std::move(*piece));
      }
      if (reply_->ending == StopReason::kNone) {
        step();
      } else {
        close_reply(reply_->ending);
      }
    }
  } catch (...) {
    if (!generator_.is_terminated()) {
      reply_.reset();
      throw;
    }
  }
  close_reply(StopReason::kCancelled);
  return std::nullopt;
}

void Chat::step() {
  Reply& reply = *reply_;
  const size_t length = reply.prompt.tokens.size() + reply.tokens.size();
  if (reply.tokens.size() == reply.options.max_new_tokens) {
    reply.ending = StopReason::kMaxNewTokens;
  } else if (length >= reply.options.max_context_tokens) {
    if (!drop_turns()) reply.ending = StopReason::kContextFull;
  } else if (!reply.prompt_has_run) {
    run_prompt();
  } else {
    const Stopwatch stopwatch;
    pick_token_after({.tokens = {reply.tokens.back()}});
    usage_.generation_seconds += stopwatch.seconds();
  }
  if (reply.ending == StopReason::kNone && !reply.stream.has_ended()) return;
  reply.stream.finish();
  if (reply.stream.has_ended()) {
    reply.ending = reply.stream.met_stop_string() ? StopReason::kStopString : StopReason::kEnd;
  }
}

bool Chat::drop_turns() {
  Reply& reply = *reply_;
  if (!reply.options.drop_turns || reply.prompt.history.turn_count() < 2) return false;
  Prompt shorter = make_room(reply.prompt.history, reply.options, reply.tokens.size());
  usage_.dropped_messages += reply.prompt.history.size() - shorter.history.size();
  usage_.prompt_tokens = shorter.tokens.size();
  usage_.cached_tokens = 0;
  reply.prompt = std::move(shorter);
  reply.prompt_has_run = false;
  return true;
}

void Chat::run_prompt() {
  const Stopwatch stopwatch;
  const Prompt& prompt = reply_->prompt;
  const EncodedPrompt whole =
      images_.encode(prompt, prompt.history.images(), generator_.terminated());
  if (const std::string& salt = reply_->options.cache_salt;
      salt != generator_.context().cache_salt()) {
    generator_.rewind_to(0);
    generator_.set_cache_salt(salt);
  }
  // The prompt's last token is always run, for its logits.
  const auto reusable = std::span(prompt.tokens).first(prompt.tokens.size() - 1);
  const size_t cached = tokens_with_same_media(
      held_media_, whole,
      std::ranges::mismatch(reusable, generator_.sequence(0)).in1 - reusable.begin());
  generator_.rewind_to(cached);
  const size_t with_kv = cached - generator_.context().due_tokens();
  held_media_ = {.tokens = {}, .spans = whole.spans, .adapter = whole.adapter};
  EncodedPrompt rest = without_first(cached, whole);
  rest.tokens.insert(rest.tokens.end(), reply_->tokens.begin(), reply_->tokens.end());
  pick_token_after(rest);
  usage_.cached_tokens = std::min(with_kv + generator_.found_tokens(), reusable.size());
  reply_->prompt_has_run = true;
  usage_.prompt_seconds += stopwatch.seconds();
}

// A generator settles how it samples when it is made, and here each reply has its own options.
void Chat::pick_token_after(const EncodedPrompt& prompt) {
  Reply& reply = *reply_;
  const std::vector<int32_t>& end_tokens = generator_.model().config().eos_token_ids;
  const int32_t token = generator_.sample_after(prompt, reply.sampler, reply.options.search);
  if (std::ranges::count(end_tokens, token) > 0) {
    reply.ending = StopReason::kEnd;
    return;
  }
  reply.tokens.push_back(token);
  ++usage_.generated_tokens;
  reply.stream.add(token, reply.options.logprobs ? generator_.logits() : std::span<const float>());
  usage_.reasoning_tokens = reply.stream.reasoning_tokens();
}

ReplyPiece Chat::hand_out(ReplyPiece piece) {
  if (piece.kind == ReplyPiece::kToolCall) {
    const std::set<std::string> taken = reply_->prompt.history.call_ids();
    // Mistral's templates insist on nine letters and digits.
    do {
      piece.call_id = formatted("c{:08}", ++calls_made_);
    } while (taken.contains(piece.call_id));
  }
  reply_->handed_out.push_back(piece);
  return piece;
}

void Chat::close_reply(StopReason reason) {
  if (!reply_) return;
  History closed = history();
  if (reply_->handed_out.empty() && reason != StopReason::kCancelled) {
    closed = reply_->prompt.history;
    closed.add_reply({});
  }
  const bool called =
      std::ranges::count(reply_->handed_out, ReplyPiece::kToolCall, &ReplyPiece::kind) > 0;
  stop_reason_ = reason == StopReason::kEnd && called ? StopReason::kToolCalls : reason;
  if (reason == StopReason::kCancelled && reply_->handed_out.empty()) usage_.dropped_messages = 0;
  history_ = std::move(closed);
  reply_.reset();
}

StopReason Chat::stop_reason() const {
  return reply_ && generator_.is_terminated() ? StopReason::kCancelled : stop_reason_;
}

double Chat::usage(std::string_view name) const {
  const std::pair<std::string_view, double> figures[] = {
      {"prompt_tokens", usage_.prompt_tokens},
      {"cached_tokens", usage_.cached_tokens},
      {"generated_tokens", usage_.generated_tokens},
      {"reasoning_tokens", usage_.reasoning_tokens},
      {"dropped_messages", usage_.dropped_messages},
      {"prompt_seconds", usage_.prompt_seconds},
      {"generation_seconds", usage_.generation_seconds},
  };
  for (const auto& [known, figure] : figures) {
    if (known == name) return figure;
  }
  fail("a chat's usage has no figure \"{}\"", name);
}

History Chat::history() const {
  if (!reply_ || reply_->handed_out.empty()) return history_;
  History history = reply_->prompt.history;
  history.add_reply(reply_->handed_out);
  for (const auto& [id, result] : reply_->tool_results) history.add_tool_result(id, result);
  return history;
}

void Chat::add_tool_result(std::string_view call_id, std::string_view result) {
  if (!reply_) return history_.add_tool_result(call_id, result);
  if (reply_->handed_out.empty()) fail("no call with the id \"{}\" awaits a result", call_id);
  history().add_tool_result(call_id, result);  // fails now if it ever would
  reply_->tool_results.emplace_back(call_id, result);
}

void Chat::set_history(std::string_view json, std::span<const Image> images) {
  History given = History::from_json(json);
  given.bind_images(images_.take(images), history());
  close_reply(StopReason::kCancelled);
  history_ = std::move(given);
}

void Chat::set_active_adapter(const std::shared_ptr<const Adapters>& adapters,
                              const std::string& name) {
  const std::vector<AdapterPtr> before = generator_.active_adapters();
  generator_.set_active_adapter(adapters, name);
  close_reply(StopReason::kCancelled);
  if (generator_.active_adapters() != before) generator_.rewind_to(0);
}

}  // namespace tokenmill
