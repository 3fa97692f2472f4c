#include "server/completion.h"

#include <algorithm>
#include <ctime>
#include <random>
#include <span>
#include <utility>

namespace tokenmill::server {
namespace {

Json heading_of(const Order& order, const LanguageModel& model) {
  std::random_device random;
  const char* chat_object = order.streams ? "chat.completion.chunk" : "chat.completion";
  return {{"id", formatted("{}cmpl-{:08x}{:08x}{:08x}", order.is_chat ? "chat" : "", random(),
                           random(), random())},
          {"object", order.is_chat ? chat_object : "text_completion"},
          {"created", std::time(nullptr)},
          {"model", order.model.value_or(model.names()[0])}};
}

}  // namespace

std::string event_of(const Json& data) { return "data: " + text_of(data) + "\n\n"; }

Completion::Completion(const LanguageModel& model, Order order, Queue& queue, Metrics& metrics,
                       IsAbandoned is_abandoned)
    : order_(std::move(order)),
      metrics_(metrics),
      heading_(heading_of(order_, model)),
      job_(queue, order_.choice_count(), std::move(is_abandoned)) {
  metrics_.observe(Timing::kQueue, stopwatch_.seconds());
  chats_ = model.begin(order_);
  usages_.resize(chats_.size());
  for (size_t index = 0; index < chats_.size(); ++index) choices_.emplace_back(order_, index);
  for (size_t index = 0; index < chats_.size(); ++index) {
    job_.start([this, index](const std::stop_token& stop) { write_choice(index, stop); });
  }
}

void Completion::write_choice(size_t index, const std::stop_token& stop) {
  // Taken, so that its KV is freed here, however long the client takes to read.
  Tokenmill::Chat chat = std::move(chats_[index]);
  Choice& choice = choices_[index];
  const std::stop_callback cancel(stop, [&chat] { chat.Cancel(); });
  const auto pass_on = [this](Json part) {
    if (order_.streams) job_.write(event_of(with_choices(Json::array({std::move(part)}))));
  };
  pass_on(choice.begin());
  bool is_first = true;
  for (const Tokenmill::Piece& piece : Tokenmill::Reply(chat.Handle())) {
    if (std::exchange(is_first, false)) metrics_.observe(Timing::kFirstToken, stopwatch_.seconds());
    pass_on(choice.add(piece));
  }
  pass_on(choice.end(chat.GetStopReason()));
  count(usages_[index] = usage_of(chat),
        stop.stop_requested() ? "cancelled" : choice.finish_reason());
}

void Completion::count(const ReplyUsage& usage, const std::string& reason) {
  metrics_.add(Counter::kReplies, 1, formatted("reason=\"{}\"", reason));
  metrics_.add(Counter::kPromptTokens, static_cast<double>(usage.prompt_tokens));
  metrics_.add(Counter::kCachedTokens, static_cast<double>(usage.cached_tokens));
  metrics_.add(Counter::kGeneratedTokens, static_cast<double>(usage.generated_tokens));
  if (usage.seconds_per_step > 0) metrics_.observe(Timing::kNextToken, usage.seconds_per_step);
}

Json Completion::whole() {
  job_.finish();
  Json choices = Json::array();
  for (const Choice& choice : choices_) choices.push_back(choice.whole());
  return with_usage(with_choices(std::move(choices)));
}

void Completion::stream(const Send& send) {
  job_.finish(send);
  const std::string usage = event_of(with_usage(with_choices(Json::array())));
  if (!send((order_.streams_usage ? usage : "") + "data: [DONE]\n\n")) throw abandoned();
}

Json Completion::with_choices(Json choices) const {
  Json response = heading_;
  response["choices"] = std::move(choices);
  return response;
}

// A prompt counts once, however many choices it has.
Json Completion::with_usage(Json response) const {
  ReplyUsage total;
  for (size_t index = 0; index < usages_.size(); ++index) {
    total.generated_tokens += usages_[index].generated_tokens;
    total.reasoning_tokens += usages_[index].reasoning_tokens;
    if (index % order_.choices_each > 0) continue;
    const std::span same_prompt = std::span(usages_).subspan(index, order_.choices_each);
    total.prompt_tokens += usages_[index].prompt_tokens;
    total.cached_tokens +=
        std::ranges::min(same_prompt, {}, &ReplyUsage::cached_tokens).cached_tokens;
  }
  response["usage"] = {
      {"prompt_tokens", total.prompt_tokens},
      {"completion_tokens", total.generated_tokens},
      {"total_tokens", total.prompt_tokens + total.generated_tokens},
      {"prompt_tokens_details", {{"cached_tokens", total.cached_tokens}}},
      {"completion_tokens_details", {{"reasoning_tokens", total.reasoning_tokens}}}};
  const ReplyUsage& first = usages_[0];
  response["timings"] = {
      {"prompt_ms", 1000 * first.prompt_seconds},
      {"predicted_per_second", first.seconds_per_step > 0 ? 1 / first.seconds_per_step : 0}};
  return response;
}

}  // namespace tokenmill::server
