#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "server/messages.h"
#include "server/parameters.h"

namespace tokenmill::server {

// The template variables that change a model's prompt.
struct ReasoningSwitches {
  bool enable_thinking = false;
  bool reasoning_effort = false;
};

// What a request for text asks for.
struct Order {
  bool is_chat = true;
  std::optional<std::string> model = std::nullopt;
  std::vector<Messages> prompts = {};
  std::vector<std::string> echoes = {};  // what each prompt's choices start with, if anything
  size_t choices_each = 1;
  Json options = Json::object();  // a Chat's, which checks the values that it is given unchanged
  bool streams = false;
  bool streams_usage = false;

  size_t choice_count() const { return prompts.size() * choices_each; }
};

Order read_chat_order(const Json& body, ReasoningSwitches switches);
Order read_completion_order(const Json& body);

// A Chat's refusal of an order, in the request's terms.
ApiError as_api_error(const std::string& message, const Order& order);

}  // namespace tokenmill::server
