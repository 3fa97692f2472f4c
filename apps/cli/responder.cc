#include "cli/responder.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "cli/console.h"
#include "cli/input.h"

namespace tokenmill::cli {
namespace {

ReplyOptions checked(ReplyOptions options) {
  const double temperature = options.temperature.value_or(1);
  const bool in_range = temperature >= 0 && temperature <= std::numeric_limits<float>::max();
  if (!in_range) fail("--temperature is {}, and should be a finite number from 0 up", temperature);
  if (options.seed && temperature == 0)
    print_note("--seed has no effect: --temperature 0 is greedy");
  if (options.system) check_text(*options.system, "--system");
  return options;
}

// Without a temperature or a seed, the model's own config decides.
void choose_sampling(const ReplyOptions& options, size_t vocab_size, OgaGeneratorParams& params) {
  if (!options.temperature && !options.seed) return;
  const double configured = params.GetSearchNumber("temperature");
  const double temperature = options.temperature.value_or(configured > 0 ? configured : 1);
  params.SetSearchOptionBool("do_sample", temperature > 0);
  params.SetSearchOption("temperature", temperature);
  if (options.seed) params.SetSearchOption("random_seed", *options.seed);

  // Published configs often have a top_k of 1, which would leave nothing to sample from.
  constexpr double kUsualTopK = 50;
  double top_k = params.GetSearchNumber("top_k");
  if (top_k == 1 || (top_k == 0 && params.GetSearchNumber("top_p") == 0)) top_k = kUsualTopK;
  params.SetSearchOption("top_k", std::min(top_k, static_cast<double>(vocab_size)));
}

}  // namespace

struct Responder::Reply {
  std::string text;
  size_t cached_tokens = 0;
  size_t prefilled_tokens = 0;
  size_t tokens = 0;
  size_t decode_steps = 0;  // the first token comes from the prefill, and an end token takes a step
  double prefill_seconds = 0;
  double decode_seconds = 0;
  bool finished = false;  // by an end token
};

Responder::Responder(const ModelOptions& model, ReplyOptions options)
    : options_(checked(std::move(options))),
      config_(open_config(model)),
      tokenizer_(OgaTokenizer::Create(*config_)),
      model_(*config_) {
  const auto params = model_.make_params();
  choose_sampling(options_, model_.vocab_size, *params);
  generator_ = OgaGenerator::Create(*model_.handle, *params);
}

std::string Responder::answer(std::span<const Message> messages) {
  Json list = Json::array();
  if (options_.system) list.push_back({{"role", "system"}, {"content", *options_.system}});
  for (const auto& [role, content] : messages)
    list.push_back({{"role", role}, {"content", content}});
  // The template writes any special tokens itself.
  return respond(
      encode(tokenizer_->ApplyChatTemplate(nullptr, list.dump().c_str(), nullptr, true), "false"));
}

std::string Responder::continue_text(const std::string& text) {
  return respond(encode(text.c_str(), "true"));
}

void Responder::interrupt() noexcept {
  interrupted_ = true;
  OgaGenerator_SetRuntimeOption(generator_.get(), "terminate_session", "1");
}

// In this order, an interrupt at any point leaves the flag set whenever the generator is stopped.
void Responder::resume() {
  interrupted_ = false;
  generator_->SetRuntimeOption("terminate_session", "0");
}

std::vector<int32_t> Responder::encode(const char* text, const char* add_special_tokens) {
  const char* key = "add_special_tokens";
  tokenizer_->UpdateOptions(&key, &add_special_tokens, 1);
  const auto sequences = OgaSequences::Create();
  tokenizer_->Encode(text, *sequences);
  const auto tokens = sequences->Get(0);
  return {tokens.begin(), tokens.end()};
}

std::string Responder::respond(std::span<const int32_t> prompt) {
  if (prompt.empty()) fail("the prompt has no tokens");
  if (prompt.size() >= model_.context_length) {
    fail("the prompt has {} tokens, and the model's context of {} must hold the reply as well",
         prompt.size(), model_.context_length);
  }
  Reply reply;
  try {
    prefill(prompt, reply);
    decode(reply);
  } catch (const std::runtime_error&) {
    if (!interrupted_) throw;
  }
  print_result("\n");
  report(reply);
  return reply.text;
}

void Responder::prefill(std::span<const int32_t> prompt, Reply& reply) {
  // The last token is always run, for its logits.
  const auto reusable = prompt.first(prompt.size() - 1);
  reply.cached_tokens =
      std::ranges::mismatch(reusable, generator_->GetSequence(0)).in1 - reusable.begin();
  const Stopwatch stopwatch;
  generator_->RewindTo(reply.cached_tokens);
  generator_->AppendTokens(prompt.subspan(reply.cached_tokens));
  reply.prefilled_tokens = prompt.size() - reply.cached_tokens;
  reply.prefill_seconds = stopwatch.seconds();
}

void Responder::decode(Reply& reply) {
  const auto stream = OgaTokenizerStream::Create(*tokenizer_);
  const auto end_tokens = tokenizer_->GetEosTokenIds();
  const size_t limit = options_.max_tokens.value_or(std::numeric_limits<int32_t>::max());
  while (reply.tokens < limit && !interrupted_ && !generator_->IsDone()) {
    const Stopwatch stopwatch;
    generator_->GenerateNextToken();
    if (reply.tokens > 0) {
      ++reply.decode_steps;
      reply.decode_seconds += stopwatch.seconds();
    }
    const int32_t token = generator_->GetNextTokens()[0];
    reply.finished = std::ranges::find(end_tokens, token) != end_tokens.end();
    if (reply.finished) break;
    const std::string_view piece = stream->Decode(token);
    print_result(piece);
    reply.text += piece;
    ++reply.tokens;
  }
}

void Responder::report(const Reply& reply) const {
  const auto speed = [](size_t tokens, double seconds) -> std::string {
    return tokens == 0 ? ""
                       : formatted(" at {:.1f} tokens/s", static_cast<double>(tokens) / seconds);
  };
  std::string line = formatted("prompt: {} tokens{}", reply.prefilled_tokens,
                               speed(reply.prefilled_tokens, reply.prefill_seconds));
  if (reply.cached_tokens > 0) line += formatted(", after {} cached", reply.cached_tokens);
  line += formatted("; reply: {} tokens{}", reply.tokens,
                    speed(reply.decode_steps, reply.decode_seconds));
  if (!reply.finished) {
    if (interrupted_) {
      line += ", interrupted";
    } else if (generator_->TokenCount() == model_.context_length) {
      line += formatted(", cut short because the context of {} is full", model_.context_length);
    } else {
      line += ", cut short by --max-tokens";
    }
  }
  print_note(formatted("[{}]", line));
}

}  // namespace tokenmill::cli
