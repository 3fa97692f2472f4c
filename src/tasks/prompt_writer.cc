#include "tasks/prompt_writer.h"

#include <span>
#include <utility>

#include "base/error.h"
#include "tasks/messages.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/printing.h"
#include "text/reply_parser.h"

namespace tokenmill {
namespace {

using namespace messages;
using jinja::field;
using jinja::Type;

List functions_of(List wrapped) {
  for (Value& item : wrapped) item = function_of(item);
  return wrapped;
}

List with_tags_escaped(const List& items) {
  return jinja::read_json(Processor::escape_tags(json_of(items)), "the prompt").as_list();
}

// Each list of parts becomes a text, with a tag for each image.
List with_tags(List messages, const Processor& processor) {
  size_t images = 0;
  for (Value& message : messages) {
    if (!field(message, "content").is(Type::kList)) continue;
    std::string text;
    for (const Value& part : parts_of(message)) {
      text += is_image(part) ? processor.image_in_message(images++)
                             : jinja::to_text(field(part, "text"));
    }
    message = with(message, {{"content", Value::string(text)}});
  }
  return messages;
}

// Templates ignore what they do not know. To learn whether something reaches the prompt, this
// changes it and looks whether the prompt changes too.
class PromptWriter {
 public:
  PromptWriter(const ChatTemplate& chat_template, const ChatOptions& options, List messages)
      : template_(chat_template), options_(options), messages_(std::move(messages)) {
    if (options.system) open_with_system(*options.system);
  }

  // Some templates write an image's tag themselves, and some of those read only lists of parts.
  void place_images(const Processor& processor) {
    const Value image = with({}, {{"type", Value::string("image")}});
    if (!writes(Value::list({image}), processor.image_tag(0))) {
      messages_ = with_tags(std::move(messages_), processor);
      return;
    }
    constexpr std::string_view kRareText = "(text alone)";
    needs_parts_ = !writes(Value::string(kRareText), kRareText);
  }

  std::string write() {
    prompt_ = render(messages_, options_.tools);
    if (!options_.tools.empty()) place_tools();
    if (!options_.tools.empty() || options_.tool_choice == ToolChoice::kNone) {
      place_calls();
      check_result();
    }
    return prompt_;
  }

 private:
  std::string render(List messages, const List& tools) const {
    for (Value& message : needs_parts_ ? std::span(messages) : std::span<Value>()) {
      const Value content = field(message, "content");
      if (!content.is(Type::kString)) continue;
      message = with(message, {{"content", Value::list({text_part(content)})}});
    }
    return template_.render({.template_text = options_.template_text,
                             .messages_json = json_of(messages),
                             .tools_json = tools.empty() ? "" : json_of(tools),
                             .variables_json = options_.template_variables});
  }

  bool writes(const Value& content, std::string_view text) const {
    try {
      const Value message = with(message_from("user", ""), {{"content", content}});
      return render({message}, {}).find(text) != std::string::npos;
    } catch (const Error&) {
      return false;
    }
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
  bool needs_parts_ = false;
  std::string prompt_;
};

}  // namespace

std::string prompt_for(List conversation, ChatOptions options, const ChatTemplate& chat_template,
                       const Processor* processor) {
  if (conversation.empty()) fail("there is no message to reply to");
  if (processor != nullptr) {
    conversation = with_tags_escaped(conversation);
    options.tools = with_tags_escaped(options.tools);
    options.template_variables = Processor::escape_tags(options.template_variables);
    if (options.system) options.system = Processor::escape_tags(*options.system);
  }
  if (!options.raw) {
    PromptWriter writer(chat_template, options, std::move(conversation));
    if (processor != nullptr) writer.place_images(*processor);
    return writer.write();
  }
  if (processor != nullptr) conversation = with_tags(std::move(conversation), *processor);
  std::string text;
  for (const Value& message : conversation) text += jinja::to_text(field(message, "content"));
  return text;
}

}  // namespace tokenmill
