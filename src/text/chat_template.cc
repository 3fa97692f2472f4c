#include "text/chat_template.h"

#include <map>
#include <optional>

#include "base/error.h"
#include "base/files.h"
#include "base/links.h"
#include "text/jinja/access.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/template.h"

namespace tokenmill {
namespace {

namespace fs = std::filesystem;
using jinja::Dict;
using jinja::field;
using jinja::read_json_as;
using jinja::Type;
using jinja::Value;

constexpr size_t kMaxConfigBytes = size_t{64} << 20;
constexpr std::string_view kSpecialTokens[] = {"bos_token", "eos_token", "unk_token", "pad_token",
                                               "sep_token", "cls_token", "mask_token"};

struct Source {
  std::string text;
  std::string name;
};

// A value, or the error that came in its place and that is raised when the value is needed.
template <class T>
class Deferred {
 public:
  template <class Make>
  explicit Deferred(Make make) {
    try {
      value_ = make();
    } catch (const Error& error) {
      error_ = error.what();
    }
  }

  bool has_value() const { return value_.has_value(); }
  const T& get() const {
    if (!value_) throw Error(error_);
    return *value_;
  }

 private:
  std::optional<T> value_;
  std::string error_;
};

// A broken link counts, so that reading it gives an error.
bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) || fs::is_symlink(path, ignored);
}

// The parts of tokenizer_config.json that a chat needs.
struct Config {
  Value templates;
  Value special_tokens;
};

Config read_config(const fs::path& file) {
  const Value json =
      is_file(file)
          ? read_json_as(Type::kDict, read_text_file(file, kMaxConfigBytes), file.string())
          : Value();
  Dict tokens;
  for (const std::string_view name : kSpecialTokens) {
    const Value token = field(json, name);
    const Value text = token.is(Type::kDict) ? field(token, "content") : token;
    if (text.is(Type::kString)) {
      tokens.set(name, text);
    } else if (!token.is(Type::kUndefined)) {
      fail("{} in {} should be a string or an object with a \"content\" string", name,
           file.string());
    }
  }
  return {field(json, "chat_template"), Value::dict(std::move(tokens))};
}

// By name. A model has a "default" template, and may have others, such as one for "tool_use".
using Sources = std::map<std::string, Source, std::less<>>;

Sources sources_in_files(const fs::path& folder) {
  Sources sources;
  const auto add = [&](const std::string& name, const fs::path& file) {
    if (!is_file(file)) return;
    check_link(file, folder, ".jinja");
    sources[name] = {read_text_file(file, jinja::kMaxTemplateBytes), file.string()};
    if (sources[name].text.empty()) fail("{} is empty, and should hold a template", file.string());
  };
  std::error_code absent;
  for (const fs::path& file :
       fs::directory_iterator(folder / "additional_chat_templates", absent)) {
    if (file.extension() == ".jinja") add(file.stem().string(), file);
  }
  add("default", folder / "chat_template.jinja");
  // Where transformers 4 saved a multimodal model's.
  const fs::path older = folder / "chat_template.json";
  const Value text = sources.contains("default") ? Value() : read_config(older).templates;
  if (text.is(Type::kString)) sources["default"] = {text.as_string(), older.string()};
  return sources;
}

Sources find_sources(const fs::path& folder, const Value& configured) {
  if (!configured.is_true()) return sources_in_files(folder);
  const std::string config = (folder / "tokenizer_config.json").string();
  if (configured.is(Type::kString)) {
    return {{"default", {configured.as_string(), "the chat template in " + config}}};
  }
  Sources sources;
  for (const Value& entry : configured.is(Type::kList) ? configured.as_list() : jinja::List(1)) {
    const Value name = field(entry, "name");
    const Value text = field(entry, "template");
    if (!name.is(Type::kString) || !text.is(Type::kString)) {
      fail("chat_template in {} should be a string or a list of names and templates", config);
    }
    sources[name.as_string()] = {
        text.as_string(), formatted("the chat template \"{}\" in {}", name.as_string(), config)};
  }
  return sources;
}

// As transformers prepares a message: without its null fields, and with its reasoning under the
// names that templates read.
Value prepare_message(const Value& message) {
  Value reasoning;
  for (const std::string_view name : {"reasoning_content", "thinking", "reasoning"}) {
    if (reasoning.is(Type::kUndefined)) reasoning = field(message, name);
  }
  Dict fields;
  if (!reasoning.is(Type::kUndefined)) fields.set("thinking", reasoning);
  for (const auto& [key, value] : message.as_dict()) {
    if (!value.is(Type::kNone)) fields.set(key, value);
  }
  if (!reasoning.is(Type::kUndefined)) fields.set("reasoning_content", reasoning);
  return Value::dict(std::move(fields));
}

Value read_messages(std::string_view json) {
  jinja::List messages = jinja::elements(read_json_as(Type::kList, json, "the list of messages"));
  for (size_t i = 0; i < messages.size(); ++i) {
    if (!messages[i].is(Type::kDict)) {
      fail("messages[{}] should be a JSON object, but is {}", i, messages[i].description());
    }
    messages[i] = prepare_message(messages[i]);
  }
  return Value::list(std::move(messages));
}

Dict make_variables(const ChatRequest& request, const Dict& special_tokens) {
  Dict variables;
  variables.set("tools", Value::none());
  variables.set("documents", Value::none());
  if (!request.variables_json.empty()) {
    const Value given = read_json_as(Type::kDict, request.variables_json, "chat_template_kwargs");
    for (const auto& [name, value] : given.as_dict()) variables.set(name, value);
  }
  // Set last, because the caller's variables may not replace these.
  for (const auto& [name, token] : special_tokens) variables.set(name, token);
  variables.set("messages", read_messages(request.messages_json));
  variables.set("add_generation_prompt", Value::boolean(request.add_generation_prompt));
  if (!request.tools_json.empty()) {
    variables.set("tools", read_json_as(Type::kList, request.tools_json, "the list of tools"));
  }
  return variables;
}

}  // namespace

struct ChatTemplate::Loaded {
  // Null if the model has no such template.
  using Parsed = Deferred<std::unique_ptr<const jinja::Template>>;

  explicit Loaded(fs::path tokenizer_folder) : folder(std::move(tokenizer_folder)) {}

  const Source* find(std::string_view name) const {
    const auto found = sources.get().find(name);
    return found == sources.get().end() ? nullptr : &found->second;
  }

  Parsed parse(std::string_view name) const {
    return Parsed([&] {
      const Source* source = find(name);
      return source ? std::make_unique<const jinja::Template>(source->text, source->name) : nullptr;
    });
  }

  fs::path folder;
  Deferred<Config> config{[this] { return read_config(folder / "tokenizer_config.json"); }};
  Deferred<Sources> sources{[this] { return find_sources(folder, config.get().templates); }};
  Parsed for_chat = parse("default");
  Parsed for_tools = parse("tool_use");
};

ChatTemplate::ChatTemplate(const fs::path& tokenizer_folder)
    : loaded_(std::make_shared<const Loaded>(tokenizer_folder)) {}

std::string ChatTemplate::render(const ChatRequest& request) const {
  const Dict variables = make_variables(request, loaded_->config.get().special_tokens.as_dict());
  if (!request.template_text.empty()) {
    const Source* named =
        loaded_->sources.has_value() ? loaded_->find(request.template_text) : nullptr;
    if (named != nullptr) return jinja::Template(named->text, named->name).render(variables);
    return jinja::Template(request.template_text, "the chat template").render(variables);
  }
  const bool use_tools = !variables.find("tools")->is(Type::kNone) && loaded_->for_tools.get();
  const auto& chosen = (use_tools ? loaded_->for_tools : loaded_->for_chat).get();
  if (!chosen) {
    fail("{} has no default chat template in tokenizer_config.json or chat_template.jinja",
         loaded_->folder.string());
  }
  return chosen->render(variables);
}

}  // namespace tokenmill
