#include "tasks/messages.h"

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace tokenmill::messages {

using jinja::field;
using jinja::Type;

std::string json_of(const List& items) { return jinja::to_json(Value::list(items), {}); }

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

Value text_part(const Value& text) {
  return with({}, {{"type", Value::string("text")}, {"text", text}});
}

bool has(const Value& object, std::string_view key, std::string_view text) {
  const Value value = field(object, key);
  return value.is(Type::kString) && value.as_string() == text;
}

List calls_in(const Value& message) { return jinja::elements(field(message, "tool_calls")); }

List parts_of(const Value& message) {
  const Value content = field(message, "content");
  return content.is(Type::kList) ? content.as_list() : List();
}

}  // namespace tokenmill::messages
