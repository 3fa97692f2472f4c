// The filters of lists and dicts.

#include <algorithm>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"

namespace tokenmill::jinja {
namespace {

// Follows a path like "function.name" or "calls.0". None is the path to `item` itself.
Value follow(Value item, const Value& path) {
  if (path.is(Type::kNone)) return item;
  if (!path.is(Type::kString)) return get_item(item, path);
  for (std::string_view rest = path.as_string();;) {
    const std::string_view part = rest.substr(0, rest.find('.'));
    const std::optional<int> index = parse_index(part);
    item = get_item(item, index ? Value::integer(*index) : Value::string(part));
    if (part.size() == rest.size()) return item;
    rest.remove_prefix(part.size() + 1);
  }
}

// What `sort`, `unique`, `groupby`, `min` and `max` compare an item by. A list of paths gives a
// list.
Value comparison_key(const Value& item, const Value& path, bool case_sensitive) {
  if (path.is(Type::kList)) {
    List keys = elements(path);
    for (Value& key : keys) key = comparison_key(item, key, case_sensitive);
    return Value::list(std::move(keys));
  }
  Value key = follow(item, path);
  return key.is(Type::kString) && !case_sensitive ? Value::string(to_lower(key.as_string())) : key;
}

Value sorted(const List& items, const Value& path, bool case_sensitive, bool reverse) {
  List keys;
  std::vector<size_t> positions;
  for (const Value& item : items) {
    positions.push_back(keys.size());
    keys.push_back(comparison_key(item, path, case_sensitive));
  }
  std::stable_sort(positions.begin(), positions.end(), [&](size_t a, size_t b) {
    if (equal(keys[a], keys[b])) return false;
    return reverse ? order(keys[a], keys[b]) > 0 : order(keys[a], keys[b]) < 0;
  });
  List result;
  for (const size_t position : positions) result.push_back(items[position]);
  return Value::list(std::move(result));
}

Value sort(const Call& call) {
  Value path = call.get(2, Value::none());
  if (path.is(Type::kString)) {
    path = call_builtin(*find_method(path, "split"), path, {{Value::string(",")}, {}});
  }
  return sorted(elements(call.self), path, call.flag(1), call.flag(0));
}

Value groupby(const Call& call) {
  List pairs = elements(call.self);
  for (Value& item : pairs) {
    const Value key = follow(item, call[0]);
    item = Value::list({key.is(Type::kUndefined) && call.has(1) ? call[1] : key, item});
  }
  const Value by_key = Value::integer(0);
  pairs = elements(sorted(pairs, by_key, call.flag(2), false));
  List groups;
  for (size_t next = 0; next < pairs.size();) {
    const Value& first = pairs[next];
    const Value key = comparison_key(first, by_key, call.flag(2));
    List members;
    do {
      members.push_back(pairs[next++].as_list()[1]);
    } while (next < pairs.size() && equal(comparison_key(pairs[next], by_key, call.flag(2)), key));
    groups.push_back(Value::group(first.as_list()[0], Value::list(std::move(members))));
  }
  return Value::list(std::move(groups));
}

// Cuts the items into rows of a given size for `batch`, and into a given number for `slice`.
template <bool BySize>
Value cut_up(const Call& call) {
  const List items = elements(call.self);
  const int64_t size = std::ssize(items);
  const int64_t given = call[0].as_integer();
  if (given < 1) fail("cannot cut a list by {}", given);
  const int64_t filled = BySize ? given : size / given + 1;
  List rows;
  for (int64_t next = 0; BySize ? next < size : std::ssize(rows) < given;) {
    const int64_t count =
        BySize ? std::min(given, size - next) : size / given + (std::ssize(rows) < size % given);
    Value row = Value::list({items.begin() + next, items.begin() + next + count});
    if (call.has(1)) {
      row = calculate("+", row,
                      calculate("*", Value::list({call[1]}), Value::integer(filled - count)));
    }
    rows.push_back(row);
    next += count;
  }
  return Value::list(std::move(rows), Type::kGenerator);
}

Value dictsort(const Call& call) {
  const std::string by = call.has(1) ? call[1].as_string() : "key";
  if (by != "key" && by != "value") fail("'dictsort' sorts by key or value, not by '{}'", by);
  return sorted(entry_tuples(call.self.as_dict()), Value::integer(by == "value"), call.flag(0),
                call.flag(2));
}

Value unique(const Call& call) {
  Dict seen;
  List kept;
  for (const Value& item : elements(call.self)) {
    seen.set(comparison_key(item, call.get(1, Value::none()), call.flag(0)), {});
    if (seen.size() > kept.size()) kept.push_back(item);
  }
  return Value::list(std::move(kept), Type::kGenerator);
}

template <bool Largest>
Value extreme(const Call& call) {
  const Value path = call.get(1, Value::none());
  return get_item(sorted(elements(call.self), path, call.flag(0), Largest), Value::integer(0));
}

template <int Index>
Value element_at(const Call& call) {
  const Value items = call.self.is_sequence() ? call.self : Value::list(elements(call.self));
  return get_item(items, Value::integer(Index));
}

// The arguments that `select` or `map` passes on, after the first `used`.
Arguments remaining(const Arguments& arguments, size_t used) {
  Arguments rest;
  rest.positional.assign(arguments.positional.begin() + used, arguments.positional.end());
  for (const auto& [name, value] : arguments.named) rest.named.set(name, value);
  return rest;
}

// `select` and `map` take any false value, none included, for an empty list.
List elements_if_true(const Value& value) { return value.is_true() ? elements(value) : List(); }

template <bool Wanted, bool ByAttribute>
Value select(const Call& call) {
  const List& given = call.arguments.positional;
  if (ByAttribute && given.empty()) fail("the filter needs the name of an attribute");
  const size_t test = ByAttribute ? 1 : 0;
  const Arguments rest = remaining(call.arguments, std::min(test + 1, given.size()));
  List kept;
  for (const Value& item : elements_if_true(call.self)) {
    const Value subject = ByAttribute ? follow(item, given[0]) : item;
    const bool passes = test < given.size() ? apply_test(given[test].as_string(), subject, rest)
                                            : subject.is_true();
    if (passes == Wanted) kept.push_back(item);
  }
  return Value::list(std::move(kept), Type::kGenerator);
}

Value map_attribute(const Call& call) {
  List items = elements_if_true(call.self);
  for (Value& item : items) {
    item = follow(item, call[0]);
    if (item.is(Type::kUndefined) && call.has(1)) item = call[1];
  }
  return Value::list(std::move(items), Type::kGenerator);
}

Value map(const Call& call) {
  static constexpr Builtin kByAttribute = {"map", "attribute default?", map_attribute};
  const List& given = call.arguments.positional;
  if (given.empty()) return call_builtin(kByAttribute, call.self, call.arguments);
  // A string's characters are strings, so map("map", "map", ...) recurses once for each argument.
  if (given.size() > 8) fail("'map' takes at most 8 arguments, and got {}", given.size());
  const Arguments rest = remaining(call.arguments, 1);
  List items = elements_if_true(call.self);
  for (Value& item : items) item = apply_filter(given[0].as_string(), item, rest);
  return Value::list(std::move(items), Type::kGenerator);
}

Value join(const Call& call) {
  const std::string separator = to_text(call.get(0, {}));
  TextBuilder out;
  std::string_view before;
  for (const Value& item : elements(call.self)) {
    out << std::exchange(before, separator) << to_text(follow(item, call.get(1, Value::none())));
  }
  return Value::string(out.take());
}

Value sum(const Call& call) {
  Value total = call.get(1, Value::integer(0));
  for (const Value& item : elements(call.self)) {
    total = calculate("+", total, follow(item, call.get(0, Value::none())));
  }
  return total;
}

Value reverse(const Call& call) {
  const Value items =
      call.self.is(Type::kString) ? call.self : Value::list(elements(call.self), Type::kGenerator);
  return get_slice(items, Value::none(), Value::none(), Value::integer(-1));
}

Value entries(const Call& call) {
  return Value::list(call.self.is(Type::kUndefined) ? List() : entry_tuples(call.self.as_dict()),
                     Type::kGenerator);
}

Value count(const Call& call) { return Value::integer(length(call.self)); }

constexpr Builtin kFilters[] = {
    {"batch", "linecount fill_with?", cut_up<true>},
    {"count", "", count},
    {"dictsort", "case_sensitive? by? reverse?", dictsort},
    {"first", "", element_at<0>},
    {"groupby", "attribute default? case_sensitive?", groupby},
    {"items", "", entries},
    {"join", "d? attribute?", join},
    {"last", "", element_at<-1>},
    {"length", "", count},
    {"list", "", [](const Call& call) { return Value::list(elements(call.self)); }},
    {"map", "*", map},
    {"max", "case_sensitive? attribute?", extreme<true>},
    {"min", "case_sensitive? attribute?", extreme<false>},
    {"reject", "*", select<false, false>},
    {"rejectattr", "*", select<false, true>},
    {"reverse", "", reverse},
    {"select", "*", select<true, false>},
    {"selectattr", "*", select<true, true>},
    {"slice", "slices fill_with?", cut_up<false>},
    {"sort", "reverse? case_sensitive? attribute?", sort},
    {"sum", "attribute? start?", sum},
    {"unique", "case_sensitive? attribute?", unique},
};

}  // namespace

const Builtin* find_sequence_filter(std::string_view name) { return find_builtin(kFilters, name); }

}  // namespace tokenmill::jinja
