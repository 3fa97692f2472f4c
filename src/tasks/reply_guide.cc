#include "tasks/reply_guide.h"

#include <algorithm>

#include "base/error.h"
#include "decode/grammar.h"
#include "decode/grammar_text.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/printing.h"
#include "text/reply_parser.h"
#include "text/tokenizer.h"

namespace tokenmill {
namespace {

using jinja::field;
using jinja::Type;
using jinja::Value;

// How a model writes calls. ReplyParser reads them all.
struct CallStyle {
  std::string_view opening;
  std::string_view closing;
  bool is_list;  // rather than a pair of markers for each call
  std::string_view arguments_key = "arguments";
};

constexpr CallStyle kMarkedStyles[] = {
    {"<tool_call>", "</tool_call>", false},     // Qwen and Hermes
    {"<|tool_call|>", "<|/tool_call|>", true},  // Phi-4
    {"[TOOL_CALLS]", "", true},                 // Mistral
};
constexpr CallStyle kBareStyle = {"", "", false, "parameters"};  // Llama 3

const CallStyle& call_style(std::string_view prompt, const Tokenizer& tokenizer) {
  const auto* found = std::ranges::find_if(kMarkedStyles, [&](const CallStyle& style) {
    return prompt.find(style.opening) != std::string_view::npos ||
           tokenizer.token_id(style.opening);
  });
  return found == std::end(kMarkedStyles) ? kBareStyle : *found;
}

bool is_strict(const Value& tool) { return field(function_of(tool), "strict").is_true(); }

std::string arguments_schema(const Value& tool, bool is_enforced) {
  const Value given = field(function_of(tool), "parameters");
  jinja::Dict schema;
  if (is_enforced && given.is(Type::kDict)) schema = given.as_dict();
  if (is_enforced && schema.size() == 0) schema.set("additionalProperties", Value::boolean(false));
  schema.set("type", Value::string("object"));
  // As templates write the calls that models learn from.
  schema.set("x-guidance",
             jinja::read_json(R"({"item_separator": ", ", "key_separator": ": "})", ""));
  return jinja::to_json(Value::dict(std::move(schema)), {});
}

std::string call_rule(const ChatOptions& options, const CallStyle& style) {
  std::string rule;
  for (size_t index = 0; index < options.tools.size(); ++index) {
    const Value& tool = options.tools[index];
    const std::string& name = options.tool_names[index];
    if (options.chosen_tool && name != options.chosen_tool) continue;
    const bool is_enforced = options.tool_choice == ToolChoice::kRequired || is_strict(tool);
    const std::string start =
        formatted(R"({{"name": {}, "{}": )", lark_literal(name), style.arguments_key);
    rule += formatted("{} {} %json {} \"}}\"\n", rule.empty() ? "call:" : "  |",
                      lark_literal(start), arguments_schema(tool, is_enforced));
  }
  return rule;
}

std::string format_rule(const Guidance& format) {
  if (format.type == "json_schema") return formatted("answer: %json {}\n", format.data);
  return formatted("answer: %lark {{\n{}\n}}\n",
                   format.type == "regex" ? lark_for_regex(format.data) : format.data);
}

std::string tool_grammar(const ChatOptions& options, std::string_view prompt,
                         const Tokenizer& tokenizer) {
  const CallStyle& style = call_style(prompt, tokenizer);
  const auto marker = [&](std::string_view text) {
    const auto id = text.empty() ? std::nullopt : tokenizer.token_id(text);
    return id ? formatted("<[{}]>", *id) : lark_literal(text);
  };
  const std::string opening = marker(style.opening);
  const char* list =
      options.parallel_tool_calls ? R"("[" call (", " call)* "]")" : R"("[" call "]")";
  const std::string body =
      formatted(R"("\n"? {} "\n"? {})", style.is_list ? list : "call", marker(style.closing));
  std::string rules = call_rule(options, style);
  if (options.tool_choice == ToolChoice::kAuto && !options.format && !style.opening.empty()) {
    // The shape in which XGrammar keeps text free until a marker.
    return rules + formatted(
                       "start: tool* tail\ntail: TEXT\nhead[lazy]: TEXT {}\ntool: head {}\n"
                       "TEXT: /(\\n|.)*/\n",
                       opening, body);
  }
  rules += formatted("marked: {} {}\n", opening, body);
  rules += style.is_list ? "calls: marked\n" : "calls: marked (\"\\n\" marked)*\n";
  if (options.tool_choice == ToolChoice::kRequired) return rules + "start: calls\n";
  rules += options.format ? format_rule(*options.format) : "answer: /[^{\\[\\s](\\n|.)*/\n";
  return rules + "start: calls | answer\n";
}

GrammarSpan after_reasoning(std::string_view prompt, const Tokenizer& tokenizer) {
  if (const Markers* open = open_reasoning(prompt)) {
    const auto closing = tokenizer.token_id(open->closing);
    if (!closing) fail("the prompt leaves reasoning open, and no token is {}", open->closing);
    return {.opening_token = closing};
  }
  const std::string_view trimmed = prompt.substr(0, prompt.find_last_not_of(" \n") + 1);
  for (const auto& [opening, closing] : kReasoningMarkers) {
    const auto first = tokenizer.token_id(opening);
    const auto last = tokenizer.token_id(closing);
    // A template turns reasoning off by writing an empty block.
    if (first && last && !trimmed.ends_with(closing)) {
      return {.opening_token = last, .preamble_token = first};
    }
  }
  return {};
}

}  // namespace

std::optional<Guide> guide_for(const ChatOptions& options, std::string_view prompt,
                               const Model& model) {
  const bool guides_calls =
      options.tool_choice == ToolChoice::kRequired ||
      (options.format ? !options.tools.empty() : std::ranges::any_of(options.tools, is_strict));
  if (!guides_calls && !options.format) return std::nullopt;
  const std::shared_ptr<const Tokenizer> tokenizer = model.tokenizer().get();
  const auto guide = [&](std::string_view option, const auto& make_guidance) {
    try {
      Guidance guidance = make_guidance();
      if (!options.raw) guidance.span = after_reasoning(prompt, *tokenizer);
      return model.grammars().make_guide(guidance);
    } catch (const Error& error) {
      fail("in the chat option \"{}\", {}", option, error.what());
    }
  };
  // Alone first, so that a fault in it is told in its own terms.
  std::optional<Guide> of_format;
  if (options.format) of_format = guide(options.format->type, [&] { return *options.format; });
  if (!guides_calls) return of_format;
  return guide("tools",
               [&] { return Guidance{"lark_grammar", tool_grammar(options, prompt, *tokenizer)}; });
}

}  // namespace tokenmill
