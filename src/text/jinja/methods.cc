// The methods of strings, lists, dicts and `loop`. As in Jinja's immutable sandbox, those that
// would change their object do not exist.

#include <algorithm>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/formatting.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"

namespace tokenmill::jinja {
namespace {

template <std::string_view (*Strip)(std::string_view, StripSet)>
Value stripped(const Call& call) {
  return Value::string(Strip(call.self.as_string(), call.strip_set(0)));
}

template <std::string (*Change)(std::string_view)>
Value changed(const Call& call) {
  return Value::string(Change(call.self.as_string()));
}

Value title(const Call& call) {
  return Value::string(title_cased(call.self.as_string(), [](char32_t character) {
    return is_lower(character) || is_upper(character);
  }));
}

// Removes `size` bytes from one end of `text`, and returns them.
std::string_view take(std::string_view& text, size_t size, bool from_right) {
  const std::string_view taken =
      from_right ? text.substr(text.size() - size) : text.substr(0, size);
  text = from_right ? text.substr(0, text.size() - size) : text.substr(size);
  return taken;
}

// The bytes between one end of `text` and the nearest whitespace.
size_t word_size(std::string_view text, bool from_right) {
  size_t size = 0;
  while (!text.empty()) {
    const size_t bytes = (from_right ? last_character(text) : first_character(text)).size();
    std::string_view character = take(text, bytes, from_right);
    if (is_space(take_character(character))) break;
    size += bytes;
  }
  return size;
}

List split_words(std::string_view text, int64_t splits, bool from_right) {
  List words;
  while (!(text = from_right ? strip_right(text) : strip_left(text)).empty()) {
    const size_t size = std::ssize(words) == splits ? text.size() : word_size(text, from_right);
    words.push_back(Value::string(take(text, size, from_right)));
  }
  return words;
}

List split_at(std::string_view text, std::string_view separator, int64_t splits, bool from_right) {
  if (separator.empty()) fail("cannot split at an empty separator");
  List parts;
  while (std::ssize(parts) != splits) {
    const size_t at = from_right ? find_last(text, separator) : find_first(text, separator);
    if (at == kNotFound) break;
    const size_t size = from_right ? text.size() - at - separator.size() : at;
    parts.push_back(Value::string(take(text, size, from_right)));
    take(text, separator.size(), from_right);
  }
  parts.push_back(Value::string(text));
  return parts;
}

template <bool FromRight>
Value split(const Call& call) {
  const std::string& text = call.self.as_string();
  List parts = call.has(0) ? split_at(text, call[0].as_string(), call.integer(1, -1), FromRight)
                           : split_words(text, call.integer(1, -1), FromRight);
  if (FromRight) std::reverse(parts.begin(), parts.end());
  return Value::list(std::move(parts));
}

Value splitlines(const Call& call) {
  List lines;
  for (std::string_view rest = call.self.as_string(); !rest.empty();) {
    const std::string_view before = rest;
    const std::string_view line = take_line(rest);
    lines.push_back(
        Value::string(call.flag(0) ? before.substr(0, before.size() - rest.size()) : line));
  }
  return Value::list(std::move(lines));
}

bool has_end(std::string_view text, std::string_view end, bool right) {
  Budget::spend_bytes(end.size());
  return right ? text.ends_with(end) : text.starts_with(end);
}

// The part of the string between a call's optional `start` and `end`.
Value searched_part(const Call& call) {
  if (!call.has(1) && !call.has(2)) return call.self;
  return get_slice(call.self, call.get(1, Value::none()), call.get(2, Value::none()),
                   Value::none());
}

template <bool Right>
Value has_affix(const Call& call) {
  const Value part = searched_part(call);
  for (const Value& affix : call[0].is(Type::kTuple) ? elements(call[0]) : List{call[0]}) {
    if (has_end(part.as_string(), affix.as_string(), Right)) return Value::boolean(true);
  }
  return Value::boolean(false);
}

template <bool Right>
Value remove_affix(const Call& call) {
  std::string_view text = call.self.as_string();
  if (has_end(text, call[0].as_string(), Right)) take(text, call[0].as_string().size(), Right);
  return Value::string(text);
}

template <size_t (*Find)(std::string_view, std::string_view), bool Required>
Value find_text(const Call& call) {
  const Value part = searched_part(call);
  const std::string_view text = part.as_string();
  const size_t at = Find(text, call[0].as_string());
  if (at == kNotFound && Required) fail("{} is not in the string", to_repr(call[0]));
  if (at == kNotFound) return Value::integer(-1);
  const Value before =
      get_slice(call.self, Value::none(), Value::integer(call.integer(1, 0)), Value::none());
  return Value::integer(length(before) + count_characters(text.substr(0, at)));
}

template <bool FromRight>
Value partition(const Call& call) {
  List parts = split_at(call.self.as_string(), call[0].as_string(), 1, FromRight);
  parts.insert(parts.begin() + 1, parts.size() == 2 ? call[0] : Value::string(""));
  parts.resize(3, Value::string(""));
  if (FromRight) std::reverse(parts.begin(), parts.end());
  return Value::list(std::move(parts), Type::kTuple);
}

template <char Align>
Value justify(const Call& call) {
  const int64_t width = call[0].as_integer();
  const Value fill = call.get(1, Value::string(Align == '=' ? "0" : " "));
  std::string text = call.self.as_string();
  // Unlike a format, `center` puts the odd one out on the left when the width is odd.
  const auto size = static_cast<int64_t>(count_characters(text));
  if (Align == '^' && width > size && width % 2 == 1 && size % 2 == 0) {
    text.insert(0, fill.as_string());
  }
  return Value::string(padded(text, width, Align, fill.as_string()));
}

template <bool (*Wanted)(char32_t), bool (*Other)(char32_t)>
Value has_case(const Call& call) {
  return Value::boolean(has_only_case(call.self.as_string(), Wanted, Other));
}

bool is_alphanumeric(char32_t character) { return is_letter(character) || is_digit(character); }

Value count_text(const Call& call) {
  const Value part = searched_part(call);
  const std::string& text = part.as_string();
  return Value::integer(replaced(text, call[0].as_string(), call[0].as_string() + ".").size() -
                        text.size());
}

template <bool (*Has)(char32_t)>
Value all_characters(const Call& call) {
  std::string_view text = call.self.as_string();
  bool all = !text.empty();
  while (all && !text.empty()) all = Has(take_character(text));
  return Value::boolean(all);
}

Value replace(const Call& call) {
  return Value::string(replaced(call.self.as_string(), call[0].as_string(), call[1].as_string(),
                                call.integer(2, -1)));
}

Value join(const Call& call) {
  TextBuilder out;
  std::string_view before;
  for (const Value& item : elements(call[0])) {
    out << std::exchange(before, call.self.as_string()) << item.as_string();
  }
  return Value::string(out.take());
}

Value format(const Call& call) {
  return Value::string(format_with_braces(call.self.as_string(), call.arguments));
}

constexpr Builtin kStringMethods[] = {
    {"capitalize", "", changed<capitalized>},
    {"center", "width fillchar?", justify<'^'>},
    {"count", "sub start? end?", count_text},
    {"endswith", "suffix start? end?", has_affix<true>},
    {"find", "sub start? end?", find_text<find_first, false>},
    {"format", "*", format},
    {"index", "sub start? end?", find_text<find_first, true>},
    {"isalnum", "", all_characters<is_alphanumeric>},
    {"isalpha", "", all_characters<is_letter>},
    {"isdigit", "", all_characters<is_digit>},
    {"islower", "", has_case<is_lower, is_upper>},
    {"isspace", "", all_characters<is_space>},
    {"isupper", "", has_case<is_upper, is_lower>},
    {"join", "iterable", join},
    {"ljust", "width fillchar?", justify<'<'>},
    {"lower", "", changed<to_lower>},
    {"lstrip", "chars?", stripped<strip_left>},
    {"partition", "sep", partition<false>},
    {"removeprefix", "prefix", remove_affix<false>},
    {"removesuffix", "suffix", remove_affix<true>},
    {"replace", "old new count?", replace},
    {"rfind", "sub start? end?", find_text<find_last, false>},
    {"rindex", "sub start? end?", find_text<find_last, true>},
    {"rjust", "width fillchar?", justify<'>'>},
    {"rpartition", "sep", partition<true>},
    {"rsplit", "sep? maxsplit?", split<true>},
    {"rstrip", "chars?", stripped<strip_right>},
    {"split", "sep? maxsplit?", split<false>},
    {"splitlines", "keepends?", splitlines},
    {"startswith", "prefix start? end?", has_affix<false>},
    {"strip", "chars?", stripped<strip>},
    {"title", "", title},
    {"upper", "", changed<to_upper>},
    {"zfill", "width", justify<'='>},
};

Value count_items(const Call& call) {
  int64_t count = 0;
  for (const Value& item : call.self.as_list()) count += equal(item, call[0]);
  return Value::integer(count);
}

Value index_of(const Call& call) {
  const List& items = call.self.as_list();
  for (size_t i = 0; i < items.size(); ++i) {
    if (equal(items[i], call[0])) return Value::integer(i);
  }
  fail("{} is not in the list", to_repr(call[0]));
}

// Nothing changes, so a value is as good as its copy.
Value copy(const Call& call) { return call.self; }

constexpr Builtin kListMethods[] = {
    {"copy", "", copy},
    {"count", "value", count_items},
    {"index", "value", index_of},
};

Value get(const Call& call) {
  const Value* found = call.self.as_dict().find(call[0]);
  return found != nullptr ? *found : call.get(1, Value::none());
}

Value values(const Call& call) {
  List items;
  for (const Dict::Entry& entry : call.self.as_dict()) items.push_back(entry.second);
  return Value::list(std::move(items));
}

constexpr Builtin kDictMethods[] = {
    {"copy", "", copy},
    {"get", "key default?", get},
    {"items", "", [](const Call& call) { return Value::list(entry_tuples(call.self.as_dict())); }},
    {"keys", "", [](const Call& call) { return Value::list(elements(call.self)); }},
    {"values", "", values},
};

Value cycle(const Call& call) {
  const List& choices = call.arguments.positional;
  if (choices.empty() || call.arguments.named.size() > 0) fail("'cycle' needs unnamed values");
  return choices[call.self.loop_index() % choices.size()];
}

constexpr Builtin kLoopMethods[] = {{"cycle", "*", cycle}};

}  // namespace

const Builtin* find_method(const Value& object, std::string_view name) {
  if (object.is(Type::kString)) return find_builtin(kStringMethods, name);
  if (object.is_sequence()) return find_builtin(kListMethods, name);
  if (object.is(Type::kDict)) return find_builtin(kDictMethods, name);
  return object.is(Type::kLoop) ? find_builtin(kLoopMethods, name) : nullptr;
}

}  // namespace tokenmill::jinja
