// A request's body, as far as it goes without a model: to an order, a chat's options and history,
// and the text that XGrammar is given.
#include "decode/grammar_text.h"
#include "decode/json_schema.h"
#include "fuzz/harness.h"
#include "server/order.h"
#include "tasks/chat_options.h"
#include "tasks/history.h"

namespace tokenmill::fuzz {
namespace {

void read_guidance(const Guidance& guidance) {
  if (guidance.type == "json_schema") {
    expect(server::Json::accept(narrow_schema(guidance.data).json), "a narrowed schema is JSON");
    return;
  }
  const std::string lark = guidance.type == "regex" ? lark_for_regex(guidance.data) : guidance.data;
  for (const auto& [name, schema] : split_lark(lark, tiny_tokenizer()).schemas) {
    narrow_schema(schema);
  }
}

void read_order(const server::Order& order) {
  constexpr int32_t kTokens = 1000;
  Config config;
  config.vocab_size = kTokens;
  try {
    const auto options = read_chat_options({server::text_of(order.options)}, config, kTokens);
    for (const server::Messages& prompt : order.prompts) History::from_json(prompt.history);
    if (options.format) read_guidance(*options.format);
  } catch (const Error& error) {
    throw server::as_api_error(error.what(), order);
  }
}

}  // namespace

void run(const Parts& parts) {
  try {
    if (parts.contains("chat.json")) {
      const server::Json body = server::parse_request(part(parts, "chat.json"));
      read_order(server::read_chat_order(body, {true, true}));
    } else {
      read_order(server::read_completion_order(server::parse_request(part(parts, "text.json"))));
    }
  } catch (const server::ApiError& error) {
    expect(error.status == 400, "a bad request is the client's fault");
  }
}

}  // namespace tokenmill::fuzz
