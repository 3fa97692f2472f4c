#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "text/jinja/value.h"

// Reading and making a conversation's messages, which are the values that templates take.
namespace tokenmill::messages {

using jinja::List;
using jinja::Value;
using Fields = std::initializer_list<std::pair<std::string_view, Value>>;

std::string json_of(const List& items);

// A copy of `object`, if it is one, with these fields set.
Value with(const Value& object, Fields fields);
// Fails unless the content is UTF-8.
Value message_from(std::string_view role, std::string_view content);
Value text_part(const Value& text);

bool has(const Value& object, std::string_view key, std::string_view text);
List calls_in(const Value& message);
// None if its content is text.
List parts_of(const Value& message);
inline bool is_image(const Value& part) { return has(part, "type", "image"); }

}  // namespace tokenmill::messages
