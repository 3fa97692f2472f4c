#include "server/choice.h"

#include <algorithm>
#include <utility>

namespace tokenmill::server {

Choice::Choice(const Order& order, size_t index)
    : is_chat_(order.is_chat),
      has_logprobs_(order.options.contains("logprobs")),
      index_(index),
      text_(is_chat_ ? "" : order.echoes[index / order.choices_each]) {}

Json Choice::begin() { return part({{"role", "assistant"}, {"content", text_}}, Json()); }

Json Choice::add(const Tokenmill::Piece& piece) {
  Json delta = Json::object();
  if (const auto& call = piece.tool_call) {
    calls_.push_back({{"id", call->id},
                      {"type", "function"},
                      {"function", {{"name", call->name}, {"arguments", call->arguments}}}});
    delta["tool_calls"].push_back(calls_.back());
    delta["tool_calls"][0]["index"] = calls_.size() - 1;
  } else if (!piece.reasoning.empty()) {
    reasoning_ += piece.reasoning;
    delta["reasoning_content"] = piece.reasoning;
  } else {
    text_ += piece.text;
    delta["content"] = piece.text;
  }
  // OpenAI gives them for the content alone.
  if (!has_logprobs_ || piece.text.empty()) return part(std::move(delta), Json());
  Json tokens = Json::parse(piece.logprobs);
  for (Json& token : tokens) {
    token.erase("id");
    for (Json& other : token["top_logprobs"]) other.erase("id");
    if (!is_chat_) token["offset"] = characters_;
    characters_ += std::ranges::count_if(
        token["bytes"], [](const Json& byte) { return byte.get<int>() >> 6 != 2; });
    tokens_.push_back(token);
  }
  return part(std::move(delta), tokens);
}

Json Choice::end(Tokenmill::StopReason reason) {
  using enum Tokenmill::StopReason;
  finish_reason_ = reason == ToolCalls                               ? "tool_calls"
                   : reason == MaxNewTokens || reason == ContextFull ? "length"
                                                                     : "stop";
  return part(Json::object(), Json());
}

Json Choice::whole() const {
  Json message = {{"role", "assistant"}, {"content", text_}};
  if (!reasoning_.empty()) message["reasoning_content"] = reasoning_;
  if (!calls_.empty()) message["tool_calls"] = calls_;
  if (!calls_.empty() && text_.empty()) message["content"] = nullptr;
  Json choice = part(message, has_logprobs_ ? tokens_ : Json());
  if (choice.erase("delta") > 0) choice["message"] = std::move(message);
  return choice;
}

Json Choice::part(Json delta, const Json& tokens) const {
  Json choice = {{"index", index_}};
  if (is_chat_) {
    choice["delta"] = std::move(delta);
  } else {
    choice["text"] = delta.value("content", "");
  }
  choice["logprobs"] = tokens.is_null() ? Json() : logprobs_of(tokens);
  choice["finish_reason"] = finish_reason_.empty() ? Json() : Json(finish_reason_);
  return choice;
}

Json Choice::logprobs_of(const Json& tokens) const {
  if (is_chat_) return {{"content", tokens}};
  Json columns;
  for (const char* name : {"tokens", "token_logprobs", "top_logprobs", "text_offset"}) {
    columns[name] = Json::array();
  }
  for (const Json& token : tokens) {
    Json top = Json::object();
    for (const Json& other : token["top_logprobs"]) {
      top.emplace(other["token"].get<std::string>(), Json(other["logprob"]));
    }
    top.emplace(token["token"].get<std::string>(), Json(token["logprob"]));
    columns["tokens"].push_back(token["token"]);
    columns["token_logprobs"].push_back(token["logprob"]);
    columns["top_logprobs"].push_back(std::move(top));
    columns["text_offset"].push_back(token["offset"]);
  }
  return columns;
}

}  // namespace tokenmill::server
