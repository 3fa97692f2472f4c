#include "tasks/history.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace tokenmill {
namespace {

using jinja::field;
using jinja::List;
using jinja::Type;
using jinja::Value;
using Fields = std::initializer_list<std::pair<std::string_view, Value>>;

std::string json_of(const List& items) { return jinja::to_json(Value::list(items), {}); }

// A copy of `object`, if it is one, with these fields set.
Value with(const Value& object, Fields fields) {
  jinja::Dict copy;
  if (object.is(Type::kDict)) {
    for (const auto& [key, value] : object.as_dict()) copy.set(key, value);
  }
  for (const auto& [key, value] : fields) copy.set(key, value);
  return Value::dict(std::move(copy));
}

Value message_from(std::string_view role, std::string_view content) {
  if (const size_t at = jinja::find_invalid_utf8(content); at != jinja::kNotFound) {
    fail("the {}'s message is not valid UTF-8 at byte {} (0x{:02X})", role, at,
         static_cast<unsigned char>(content[at]));
  }
  return with({}, {{"role", Value::string(role)}, {"content", Value::string(content)}});
}

bool has(const Value& object, std::string_view key, std::string_view text) {
  const Value value = field(object, key);
  return value.is(Type::kString) && value.as_string() == text;
}

List calls_in(const Value& message) { return jinja::elements(field(message, "tool_calls")); }

List functions_of(List wrapped) {
  for (Value& item : wrapped) item = function_of(item);
  return wrapped;
}

// Where each turn starts.
std::vector<size_t> turn_starts(const List& messages) {
  std::vector<size_t> starts;
  for (size_t i = 0; i < messages.size(); ++i) {
    if (starts.empty() ? !has(messages[i], "role", "system") : has(messages[i], "role", "user")) {
      starts.push_back(i);
    }
  }
  return starts;
}

// Templates ignore what they do not know. To learn whether something reaches the prompt, this
// changes it and looks whether the prompt changes too.
class PromptWriter {
 public:
  PromptWriter(const ChatTemplate& chat_template, const ChatOptions& options, List messages)
      : template_(chat_template), options_(options), messages_(std::move(messages)) {
    if (options.system) open_with_system(*options.system);
  }

  std::string write() {
    prompt_ = render(messages_, options_.tools);
    if (!options_.tools.empty()) {
      place_tools();
      place_calls();
      check_result();
    }
    return prompt_;
  }

 private:
  std::string render(const List& messages, const List& tools) const {
    return template_.render({.template_text = options_.template_text,
                             .messages_json = json_of(messages),
                             .tools_json = tools.empty() ? "" : json_of(tools),
                             .variables_json = options_.template_variables});
  }

  bool shows(size_t index, std::string_view key, const Value& changed) const {
    List messages = messages_;
    messages[index] = with(messages[index], {{key, changed}});
    return render(messages, options_.tools) != prompt_;
  }

  void open_with_system(std::string_view text) {
    if (has(messages_[0], "role", "system")) return;
    messages_.insert(messages_.begin(), message_from("system", text));
  }

  // Phi-4-mini reads them from the system message, as JSON text.
  void place_tools() {
    List more = options_.tools;
    more.push_back(more[0]);
    if (render(messages_, more) != prompt_) return;
    open_with_system("");
    messages_[0] =
        with(messages_[0], {{"tools", Value::string(json_of(functions_of(options_.tools)))}});
    try {
      prompt_ = render(messages_, options_.tools);
      if (shows(0, "tools", Value::string("[]"))) return;
    } catch (const Error& error) {
      fail("the chat template has no place for tools, nor takes them in a system message: {}",
           error.what());
    }
    fail("the chat template has no place for tools, so the model would not see them");
  }

  // A template that has no place for calls expects them in the content, as the model wrote them.
  void place_calls() {
    size_t last = messages_.size();
    while (last > 0 && calls_in(messages_[last - 1]).empty()) --last;
    if (last == 0) return;
    List renamed = calls_in(messages_[last - 1]);
    const Value name = Value::string(jinja::to_text(field(function_of(renamed[0]), "name")) + "_");
    renamed[0] = with(renamed[0], {{"function", with(function_of(renamed[0]), {{"name", name}})}});
    if (shows(last - 1, "tool_calls", Value::list(renamed))) return;
    const bool hermes = prompt_.find("<tool_call>") != std::string::npos;
    for (Value& message : messages_) {
      const List calls = functions_of(calls_in(message));
      if (calls.empty()) continue;
      std::string content = jinja::to_text(field(message, "content"));
      if (!hermes) content += "<|tool_call|>" + json_of(calls) + "<|/tool_call|>";
      for (const Value& call : hermes ? calls : List()) {
        content += formatted("{}<tool_call>\n{}\n</tool_call>", content.empty() ? "" : "\n",
                             jinja::to_json(call, {}));
      }
      message = with(message, {{"content", Value::string(content)}});
    }
    prompt_ = render(messages_, options_.tools);
  }

  void check_result() const {
    const Value content = field(messages_.back(), "content");
    if (!has(messages_.back(), "role", "tool") || !content.is(Type::kString)) return;
    if (shows(messages_.size() - 1, "content", Value::string(content.as_string() + "_"))) return;
    fail("the chat template has no place for a tool's result, so the model would not see it");
  }

  const ChatTemplate& template_;
  const ChatOptions& options_;
  List messages_;
  std::string prompt_;
};

}  // namespace

History History::from_json(std::string_view json) {
  History history;
  history.messages_ = jinja::read_json_as(Type::kList, json, "the history").as_list();
  for (size_t i = 0; i < history.size(); ++i) {
    const Value calls = field(history.messages_[i], "tool_calls");
    if (!field(history.messages_[i], "role").is(Type::kString)) {
      fail("message {} of the history should be an object with a \"role\" that is text", i);
    }
    if (!calls.is(Type::kUndefined) && !calls.is(Type::kList)) {
      fail("\"tool_calls\" in message {} of the history should be an array, but is {}", i,
           calls.description());
    }
  }
  return history;
}

std::string History::to_json() const { return json_of(messages_); }

size_t History::turn_count() const { return turn_starts(messages_).size(); }

History History::without_oldest_turns(size_t count) const {
  const std::vector<size_t> starts = turn_starts(messages_);
  History rest = *this;
  const auto first = rest.messages_.begin();
  rest.messages_.erase(first + starts.at(0), first + starts.at(count));
  return rest;
}

bool History::has_call(std::string_view id) const {
  return std::ranges::any_of(messages_, [id](const Value& message) {
    return std::ranges::any_of(calls_in(message),
                               [id](const Value& call) { return has(call, "id", id); });
  });
}

void History::add_user_message(std::string_view text) {
  messages_.push_back(message_from("user", text));
}

void History::add_reply(std::span<const ReplyPiece> pieces) {
  std::string content;
  std::string reasoning;
  List calls;
  for (const ReplyPiece& piece : pieces) {
    if (piece.kind != ReplyPiece::kToolCall) {
      (piece.kind == ReplyPiece::kText ? content : reasoning) += piece.text;
      continue;
    }
    const Value function = with({}, {{"name", Value::string(piece.tool_name)},
                                     {"arguments", jinja::read_json(piece.text, "the call")}});
    calls.push_back(with({}, {{"id", Value::string(piece.call_id)},
                              {"type", Value::string("function")},
                              {"function", function}}));
  }
  Value message = message_from("assistant", content);
  if (!reasoning.empty())
    message = with(message, {{"reasoning_content", Value::string(reasoning)}});
  if (!calls.empty()) message = with(message, {{"tool_calls", Value::list(std::move(calls))}});
  messages_.push_back(message);
}

void History::add_tool_result(std::string_view call_id, std::string_view result) {
  size_t place = size();
  while (place > 0 && has(messages_[place - 1], "role", "tool")) --place;
  for (const Value& call : place > 0 ? calls_in(messages_[place - 1]) : List()) {
    const std::string id = jinja::to_text(field(call, "id"));
    if (place < size() && has(messages_[place], "tool_call_id", id)) {
      ++place;
    } else if (id == call_id) {
      const Value name = Value::string(jinja::to_text(field(function_of(call), "name")));
      messages_.insert(messages_.begin() + place,
                       with(message_from("tool", result),
                            {{"tool_call_id", Value::string(id)}, {"name", name}}));
      return;
    }
  }
  fail("no call with the id \"{}\" awaits a result", call_id);
}

std::string History::prompt(const ChatTemplate& chat_template, const ChatOptions& options) const {
  if (messages_.empty()) fail("there is no message to reply to");
  if (!options.raw) return PromptWriter(chat_template, options, messages_).write();
  std::string text;
  for (const Value& message : messages_) text += jinja::to_text(field(message, "content"));
  return text;
}

}  // namespace tokenmill
