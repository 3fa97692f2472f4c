#include "server/order.h"

#include <cstdint>
#include <utility>

namespace tokenmill::server {
namespace {

constexpr int64_t kMaxChoices = 128;
constexpr int64_t kMaxAlternatives = 20;

void read_sampling(Parameters& request, Order& order) {
  Json& options = order.options;
  for (const char* name : {"temperature", "top_p", "top_k", "stop", "frequency_penalty",
                           "presence_penalty", "repetition_penalty", "logit_bias", "cache_salt"}) {
    if (const Json* value = request.find(name)) options[name] = *value;
  }
  if (const auto seed = request.integer("seed", INT64_MIN, INT64_MAX)) {
    options["seed"] = *seed & INT32_MAX;
  }
  if (options.value("top_p", Json()) == 0) options.update({{"top_p", 1}, {"top_k", 1}});
  if (options.value("top_k", Json()) == -1) options["top_k"] = 0;
  order.choices_each = request.integer("n", 1, kMaxChoices).value_or(1);
  // The choices would all be the same from a model whose config is greedy.
  if (order.choices_each > 1 && !options.contains("temperature")) options["temperature"] = 1;
}

void read_format(Parameters& request, Json& options) {
  for (const char* name : {"regex", "lark_grammar"}) {
    if (const Json* value = request.find(name)) options[name] = *value;
  }
  const Json* given = request.object("response_format");
  if (given == nullptr) return;
  Parameters format(*given, "response_format");
  const std::string type = format.required_text("type");
  if (type == "json_object") {
    options["json_schema"] = {{"type", "object"}};
  } else if (type == "json_schema") {
    Parameters described(format.require("json_schema"), format.path_of("json_schema"));
    const Json* schema = described.object("schema");
    options["json_schema"] = schema != nullptr ? *schema : Json::object();
    // A schema is always enforced, and never shown to the model.
    for (const char* label : {"name", "description", "strict"}) described.find(label);
    described.refuse_the_rest();
  } else if (type != "text") {
    refuse(format.path_of("type"), "should be text, json_object or json_schema");
  }
  format.refuse_the_rest();
}

Order read_common(Parameters& request) {
  Order order{.model = request.text("model"), .options = {{"drop_turns", false}}};
  read_sampling(request, order);
  read_format(request, order.options);
  if (const auto most = request.integer("max_tokens", 1, INT32_MAX)) {
    order.options["max_new_tokens"] = *most;
  }
  order.streams = request.flag("stream").value_or(false);
  if (const Json* given = request.object("stream_options")) {
    if (!order.streams) refuse("stream_options", "needs \"stream\" to be true");
    Parameters stream(*given, "stream_options");
    order.streams_usage = stream.flag("include_usage").value_or(false);
    stream.allow_only("include_obfuscation", {false});
    stream.refuse_the_rest();
  }
  // These label a request, and ask nothing of its reply.
  for (const char* label : {"user", "safety_identifier", "prompt_cache_key", "metadata"}) {
    request.find(label);
  }
  return order;
}

void read_tools(Parameters& request, Json& options) {
  const Json* tools = request.array("tools");
  for (size_t index = 0; tools != nullptr && index < tools->size(); ++index) {
    Parameters tool((*tools)[index], formatted("tools[{}]", index));
    tool.allow_only("type", {"function"});
    Parameters(tool.require("function"), tool.path_of("function")).required_text("name");
  }
  for (const char* name : {"tools", "tool_choice", "parallel_tool_calls"}) {
    if (const Json* value = request.find(name)) options[name] = *value;
  }
}

void read_reasoning(Parameters& request, ReasoningSwitches switches, Json& options) {
  if (const Json* variables = request.object("chat_template_kwargs")) {
    options["template_variables"] = *variables;
  }
  const auto effort = request.text("reasoning_effort");
  if (!effort) return;
  if (switches.enable_thinking) options["template_variables"]["enable_thinking"] = effort != "none";
  if (switches.reasoning_effort) options["template_variables"]["reasoning_effort"] = *effort;
  if (!switches.enable_thinking && !switches.reasoning_effort) {
    refuse("reasoning_effort", "is not supported by this model's chat template");
  }
}

}  // namespace

Order read_chat_order(const Json& body, ReasoningSwitches switches) {
  Parameters request(body);
  Order order = read_common(request);
  order.prompts.push_back(read_messages(request.require("messages")));
  if (const auto most = request.integer("max_completion_tokens", 1, INT32_MAX)) {
    order.options["max_new_tokens"] = *most;
  }
  const auto alternatives = request.integer("top_logprobs", 0, kMaxAlternatives);
  if (request.flag("logprobs").value_or(false)) {
    order.options["logprobs"] = alternatives.value_or(0);
  } else if (alternatives.value_or(0) > 0) {
    refuse("top_logprobs", "needs \"logprobs\" to be true");
  }
  read_tools(request, order.options);
  read_reasoning(request, switches, order.options);
  request.allow_only("store", {false});
  request.allow_only("service_tier", {"auto", "default"});
  request.allow_only("modalities", {Json::array({"text"})});
  request.refuse_the_rest();
  return order;
}

Order read_completion_order(const Json& body) {
  constexpr int kDefaultTokens = 16;  // as in OpenAI's API
  Parameters request(body);
  Order order = read_common(request);
  order.is_chat = false;
  order.options["raw"] = true;
  order.options.emplace("max_new_tokens", kDefaultTokens);
  const bool echoes = request.flag("echo").value_or(false);
  if (const auto alternatives = request.integer("logprobs", 0, kMaxAlternatives)) {
    if (echoes) refuse("echo", "is not supported with \"logprobs\"");
    order.options["logprobs"] = *alternatives;
  }
  const Json& prompt = request.require("prompt");
  for (const Json& text : prompt.is_array() ? prompt : Json::array({prompt})) {
    if (!text.is_string()) refuse("prompt", "should be text or an array of texts, not token ids");
    order.prompts.push_back({text_of(Json::array({{{"role", "user"}, {"content", text}}}))});
    order.echoes.push_back(echoes ? text.get<std::string>() : "");
  }
  if (order.prompts.empty()) refuse("prompt", "is empty");
  request.allow_only("best_of", {order.choices_each});
  request.allow_only("suffix", {""});
  request.refuse_the_rest();
  return order;
}

ApiError as_api_error(const std::string& message, const Order& order) {
  const char* prompt = order.is_chat ? "messages" : "prompt";
  if (message.starts_with("the prompt has ") && message.find("context") != std::string::npos) {
    return {400, message, "context_length_exceeded", prompt};
  }
  constexpr std::string_view kOption = "the chat option \"";
  const size_t start = message.find(kOption);
  if (start == std::string::npos) return {400, message, "invalid_value", prompt};
  const size_t first = start + kOption.size();
  const size_t end = message.find('"', first);
  std::string name = message.substr(first, end - first);
  if (name == "json_schema") name = "response_format";
  return {400, formatted("{}\"{}{}", message.substr(0, start), name, message.substr(end)),
          "invalid_value", name};
}

}  // namespace tokenmill::server
