#pragma once

#include <array>
#include <span>
#include <string_view>

#include "text/jinja/strings.h"
#include "text/jinja/value.h"

namespace tokenmill::jinja {

// What a built-in is called with. An index is a position in its list of parameters.
struct Call {
  const Value& self;  // What is filtered or tested, or a method's object.
  const Arguments& arguments;
  std::array<const Value*, 4> bound{};

  // For a parameter that is required, or that the call `has`.
  const Value& operator[](size_t index) const { return *bound[index]; }
  // Whether it was given, as something other than none.
  bool has(size_t index) const { return bound[index] && !bound[index]->is(Type::kNone); }
  Value get(size_t index, const Value& otherwise) const {
    return bound[index] ? *bound[index] : otherwise;
  }
  bool flag(size_t index) const { return has(index) && bound[index]->is_true(); }
  int64_t integer(size_t index, int64_t otherwise) const {
    return has(index) ? bound[index]->as_integer() : otherwise;
  }
  StripSet strip_set(size_t index) const {
    return has(index) ? StripSet(bound[index]->as_string()) : std::nullopt;
  }
};

// A filter, test, method or global function.
struct Builtin {
  std::string_view name;
  // Names between spaces, an optional one ending in "?". With "*", any arguments are accepted.
  std::string_view parameters;
  Value (*run)(const Call& call);
};

Value call_builtin(const Builtin& builtin, const Value& self, const Arguments& arguments);
// The function value that calls `builtin` on `self`.
Value as_function(const Builtin& builtin, const Value& self);

// These give null for an unknown name.
const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name);
const Builtin* find_text_filter(std::string_view name);
const Builtin* find_sequence_filter(std::string_view name);
const Builtin* find_test(std::string_view name);
const Builtin* find_method(const Value& object, std::string_view name);
const Builtin* find_global(std::string_view name);

// These fail for an unknown name.
Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments);
bool apply_test(std::string_view name, const Value& value, const Arguments& arguments);

// What Python's dict() makes of `arguments`.
Dict make_dict(const Arguments& arguments);

}  // namespace tokenmill::jinja
