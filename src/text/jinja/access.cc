#include "text/jinja/access.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace tokenmill::jinja {
namespace {

// The positions that a slice picks.
struct Stride {
  int64_t first;
  int64_t step;
  int64_t count;
};

Stride resolve_slice(int64_t size, const Value& start, const Value& stop, const Value& step) {
  // Clamped, a step picks the same positions and cannot overflow.
  const int64_t by = step.is(Type::kNone) ? 1 : std::clamp(step.as_integer(), -size - 1, size + 1);
  if (by == 0) fail("a slice's step cannot be zero");
  const int64_t lowest = by > 0 ? 0 : -1;
  const int64_t highest = lowest + size;
  const auto bound = [&](const Value& given, int64_t otherwise) {
    if (given.is(Type::kNone)) return otherwise;
    const int64_t index = given.as_integer();
    return std::clamp(index < 0 ? index + size : index, lowest, highest);
  };
  const int64_t first = bound(start, by > 0 ? lowest : highest);
  const int64_t last = bound(stop, by > 0 ? highest : lowest);
  const int64_t distance = std::max<int64_t>(by > 0 ? last - first : first - last, 0);
  return {first, by, (distance + std::abs(by) - 1) / std::abs(by)};
}

Value pick_characters(std::string_view text, const Stride& stride) {
  const auto skip = [&](int64_t count, bool backwards) {
    Budget::spend_bytes(4 * count);
    for (; count > 0 && !text.empty(); --count) {
      if (backwards) {
        text.remove_suffix(last_character(text).size());
      } else {
        text.remove_prefix(first_character(text).size());
      }
    }
  };
  if (stride.count == 0) return Value::string("");
  const bool backwards = stride.step < 0;
  skip(backwards ? count_characters(text) - 1 - stride.first : stride.first, backwards);
  if (stride.step == 1) {
    const std::string_view from_first = text;
    skip(stride.count, false);
    return Value::string(from_first.substr(0, from_first.size() - text.size()));
  }
  TextBuilder out;
  for (int64_t i = 0; i < stride.count; ++i) {
    out << (backwards ? last_character(text) : first_character(text));
    skip(std::abs(stride.step), backwards);
  }
  return Value::string(out.take());
}

std::optional<Value> loop_attribute(const Value& loop, std::string_view name) {
  const List& items = loop.as_list();
  const int64_t index = loop.loop_index();
  const int64_t size = std::ssize(items);
  const std::pair<std::string_view, int64_t> numbers[] = {{"index", index + 1},
                                                          {"index0", index},
                                                          {"revindex", size - index},
                                                          {"revindex0", size - index - 1},
                                                          {"length", size}};
  for (const auto& [known, number] : numbers) {
    if (name == known) return Value::integer(number);
  }
  if (name == "first") return Value::boolean(index == 0);
  if (name == "last") return Value::boolean(index == size - 1);
  if (name == "previtem" && index > 0) return items[index - 1];
  if (name == "nextitem" && index < size - 1) return items[index + 1];
  return std::nullopt;
}

std::optional<Value> find_item(const Value& object, const Value& key) {
  if (object.is(Type::kDict) || object.is(Type::kNamespace)) {
    if (key.is(Type::kList) || key.is(Type::kDict)) return std::nullopt;
    const Dict& dict = object.is(Type::kDict) ? object.as_dict() : object.as_namespace();
    const Value* found = dict.find(key);
    return found != nullptr ? std::optional(*found) : std::nullopt;
  }
  if (object.is(Type::kLoop) && key.is(Type::kString)) {
    return loop_attribute(object, key.as_string());
  }
  if (object.is_group() && key.is(Type::kString)) {
    if (key.as_string() == "grouper") return object.as_list()[0];
    if (key.as_string() == "list") return object.as_list()[1];
  }
  if (object.is(Type::kUndefined)) {
    fail("cannot get {} from {}", to_repr(key), object.description());
  }
  if (!key.is_integral() || (!object.is_sequence() && !object.is(Type::kString))) {
    return std::nullopt;
  }
  const auto size = static_cast<int64_t>(length(object));
  const int64_t index = key.as_integer() + (key.as_integer() < 0 ? size : 0);
  if (index < 0 || index >= size) return std::nullopt;
  return object.is_sequence() ? object.as_list()[index]
                              : pick_characters(object.as_string(), {index, 1, 1});
}

std::optional<Value> bound_method(const Value& object, const Value& name) {
  const Builtin* method = name.is(Type::kString) ? find_method(object, name.as_string()) : nullptr;
  return method != nullptr ? std::optional(as_function(*method, object)) : std::nullopt;
}

}  // namespace

Value get_attribute(const Value& object, const Value& name) {
  const std::optional<Value> method = bound_method(object, name);
  return method ? *method : get_item(object, name);
}

Value get_item(const Value& object, const Value& key) {
  if (const std::optional<Value> item = find_item(object, key)) return *item;
  if (const std::optional<Value> method = bound_method(object, key)) return *method;
  return Value::undefined(key.is(Type::kString) || key.is_number() ? to_text(key) : "item");
}

Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (!object.is_sequence() && !object.is(Type::kString)) {
    object.fail_expecting("a list or a string to slice");
  }
  const Stride stride = resolve_slice(length(object), start, stop, step);
  if (object.is(Type::kString)) return pick_characters(object.as_string(), stride);
  List items;
  items.reserve(stride.count);
  for (int64_t i = 0; i < stride.count; ++i) {
    items.push_back(object.as_list()[stride.first + i * stride.step]);
  }
  return Value::list(std::move(items), object.type());
}

List elements(const Value& iterable) {
  List items;
  if (iterable.is_sequence()) {
    items = iterable.as_list();
  } else if (iterable.is(Type::kDict)) {
    for (const Dict::Entry& entry : iterable.as_dict()) items.push_back(entry.first);
  } else if (iterable.is(Type::kString)) {
    for (std::string_view text = iterable.as_string(); !text.empty(); take_character(text)) {
      items.push_back(Value::string(first_character(text)));
    }
  } else if (!iterable.is(Type::kUndefined)) {
    iterable.fail_expecting("something to iterate over");
  }
  Budget::spend_steps(items.size());
  return items;
}

List entry_tuples(const Dict& dict) {
  List tuples;
  for (const auto& [key, value] : dict) tuples.push_back(Value::list({key, value}, Type::kTuple));
  return tuples;
}

size_t length(const Value& container) {
  if (container.is(Type::kUndefined)) return 0;
  if (container.is(Type::kString)) return count_characters(container.as_string());
  if (container.is(Type::kDict)) return container.as_dict().size();
  if (!container.is_sequence()) container.fail_expecting("something with a length");
  return container.as_list().size();
}

}  // namespace tokenmill::jinja
