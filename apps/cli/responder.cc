#include "cli/responder.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/model_options.h"
#include "common/reply_usage.h"

namespace tokenmill::cli {
namespace {

using Tokenmill::StopReason;

std::string text_or_file(const std::string& given, const char* flag) {
  constexpr size_t kMostBytes = size_t{1} << 20;
  std::string text = given.starts_with('@') ? read_text_file(given.substr(1), kMostBytes) : given;
  check_text(text, flag);
  return text;
}

// Checked here as well, so that an error names the flag and comes before the model loads.
std::string chat_options(const ReplyOptions& options) {
  const double temperature = options.temperature.value_or(1);
  const bool in_range = temperature >= 0 && temperature <= std::numeric_limits<float>::max();
  if (!in_range) fail("--temperature is {}, and should be a finite number from 0 up", temperature);
  if (options.seed && temperature == 0) {
    print_note("--seed has no effect: --temperature 0 is greedy");
  }
  if (options.system) check_text(*options.system, "--system");

  Json json = Json::object();  // with only what was given, so that a saved chat keeps the rest
  if (options.raw) json["raw"] = true;
  if (options.max_tokens) json["max_new_tokens"] = *options.max_tokens;
  if (options.temperature) json["temperature"] = *options.temperature;
  if (options.seed) json["seed"] = *options.seed;
  if (options.system) json["system"] = *options.system;
  if (options.json_schema)
    json["json_schema"] = text_or_file(*options.json_schema, "--json-schema");
  if (options.grammar) json["lark_grammar"] = text_or_file(*options.grammar, "--grammar");
  if (options.regex) {
    check_text(*options.regex, "--regex");
    json["regex"] = *options.regex;
  }
  return json.dump();
}

Tokenmill::Chat open_chat(const ModelOptions& options, const std::string& json,
                          const std::optional<std::string>& saved) {
  const auto model = load_model(*open_config(options));
  const auto adapters = load_adapter(*model, options);
  Tokenmill::Chat chat = saved ? Tokenmill::Chat::Resume(*model, *saved, json, adapters.get())
                               : Tokenmill::Chat(*model, json);
  if (adapters) chat.SetActiveAdapter(*adapters, kAdapter);
  if (saved) print_note(formatted("[resumed {} messages]", Json::parse(chat.GetHistory()).size()));
  return chat;
}

std::string at_speed(double tokens, double seconds) {
  return tokens > 0 && seconds > 0 ? formatted(" at {:.1f} tokens/s", tokens / seconds) : "";
}

}  // namespace

std::unique_ptr<OgaImages> load_images(const std::vector<std::string>& files) {
  std::vector<const char*> paths(files.size());
  std::ranges::transform(files, paths.begin(),
                         [](const std::string& file) { return file.c_str(); });
  return files.empty() ? nullptr : OgaImages::Load(paths);
}

Responder::Responder(const ModelOptions& model, const ReplyOptions& options,
                     const std::optional<std::string>& saved)
    : chat_(open_chat(model, chat_options(options), saved)) {}

void Responder::answer(const std::string& message, const OgaImages* images) {
  const Tokenmill::Reply reply =
      images != nullptr ? chat_.Send(message, *images) : chat_.Send(message);
  if (interrupted_) chat_.Cancel();
  bool reasoning = false;
  for (const Tokenmill::Piece& piece : reply) {
    if (reasoning && piece.reasoning.empty()) print_status("\n\n");
    reasoning = !piece.reasoning.empty();
    print_status(piece.reasoning);
    print_result(piece.text);
  }
  print_result("\n");
  report();
}

void Responder::interrupt() noexcept {
  interrupted_ = true;
  chat_.Cancel();
}

void Responder::report() const {
  const ReplyUsage usage = usage_of(chat_);
  const StopReason reason = chat_.GetStopReason();
  const int64_t prefilled =
      usage.prompt_seconds > 0 ? usage.prompt_tokens - usage.cached_tokens : 0;

  std::string line =
      formatted("prompt: {} tokens{}", prefilled, at_speed(prefilled, usage.prompt_seconds));
  if (usage.cached_tokens > 0) line += formatted(", after {} cached", usage.cached_tokens);
  if (usage.dropped_messages > 0) {
    line += formatted(", without the {} oldest messages", usage.dropped_messages);
  }
  line += formatted("; reply: {} tokens{}", usage.generated_tokens,
                    at_speed(1, usage.seconds_per_step));
  if (reason == StopReason::Cancelled) line += ", interrupted";
  if (reason == StopReason::MaxNewTokens) line += ", cut short by --max-tokens";
  if (reason == StopReason::ContextFull) {
    line += formatted(", cut short because the context of {} is full",
                      usage.prompt_tokens + usage.generated_tokens);
  }
  print_note(formatted("[{}]", line));
}

}  // namespace tokenmill::cli
