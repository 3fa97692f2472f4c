#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/jinja/budget.h"

namespace tokenmill::jinja {

class Value;
class Dict;
struct Arguments;
using List = std::vector<Value>;
using Function = std::function<Value(const Arguments&)>;

enum class Type : uint8_t {
  kUndefined,
  kNone,
  kBool,
  kInteger,
  kFloat,
  kString,
  kList,
  kTuple,
  kGenerator,  // What `select` and `map` give: a list that counts as true even when empty.
  kDict,
  kNamespace,
  kLoop,
  kFunction,
};

// A Python value, cheap to copy. As in Jinja's immutable sandbox, only a namespace ever changes.
class Value {
 public:
  Value() = default;
  static Value undefined(std::string name);
  static Value none() { return {Type::kNone, 0}; }
  static Value boolean(bool value) { return {Type::kBool, value}; }
  static Value integer(int64_t value) { return {Type::kInteger, value}; }
  static Value real(double value);
  // An integer beyond 64 bits. It prints exactly, and calculates as a float.
  static Value long_integer(double nearest, std::string digits);
  static Value string(std::string text);
  static Value string(std::string_view text) { return string(std::string(text)); }
  static Value string(const char* text) { return string(std::string(text)); }
  // A string marked safe, which escapes the HTML in whatever is added to it.
  static Value markup(std::string text);
  static Value list(List items, Type type = Type::kList);
  // What `groupby` gives: a tuple whose two items are also `grouper` and `list`.
  static Value group(const Value& key, const Value& members);
  static Value dict(Dict entries);
  // The caller owns `attributes`, because namespaces can refer to each other in a circle.
  static Value name_space(Dict& attributes);
  // The `loop` variable at one position of a list.
  static Value loop(const Value& items, size_t index);
  // `held` is the value that `body` has captured, if any.
  static Value function(Function body, const Value& held = none());

  Type type() const { return type_; }
  bool is(Type type) const { return type_ == type; }
  bool is_integral() const { return is(Type::kBool) || is(Type::kInteger); }
  bool is_number() const { return is_integral() || is(Type::kFloat); }
  bool is_sequence() const { return is(Type::kList) || is(Type::kTuple) || is(Type::kGenerator); }
  bool is_markup() const { return is(Type::kString) && scalar_ != 0; }
  bool is_group() const { return is(Type::kTuple) && scalar_ != 0; }
  bool is_true() const;
  bool is_same_object(const Value& other) const;

  // Each of these fails on a value of another type.
  int64_t as_integer() const;
  double as_real() const;
  const std::string& as_string() const;
  const List& as_list() const;
  const Dict& as_dict() const;
  Dict& as_namespace() const;
  const Function& as_function() const;

  int64_t loop_index() const { return scalar_; }
  // The digits of a `long_integer`, and otherwise null.
  const std::string* digits() const;

  // For errors: "a string", "none", "the undefined 'name'".
  std::string description() const;
  [[noreturn]] void fail_expecting(std::string_view expected) const;

 private:
  Value(Type type, int64_t scalar, std::shared_ptr<void> object = nullptr, int depth = 0);

  template <class T>
  T& object() const {
    return *static_cast<T*>(object_.get());
  }

  Type type_ = Type::kUndefined;
  int depth_ = 0;
  int64_t scalar_ = 0;
  std::shared_ptr<void> object_;
};

// Keeps its entries in the order in which they were first set.
class Dict {
 public:
  using Entry = std::pair<Value, Value>;

  const Value* find(std::string_view key) const;
  const Value* find(const Value& key) const;
  void set(const Value& key, Value value);
  void set(std::string_view key, Value value) { set(Value::string(key), std::move(value)); }

  size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
  std::map<std::string, size_t, std::less<>> positions_;
  Reservation memory_{sizeof(Dict)};
};

struct Arguments {
  List positional;
  Dict named;
};

}  // namespace tokenmill::jinja
