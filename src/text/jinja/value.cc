#include "text/jinja/value.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "text/jinja/printing.h"

namespace tokenmill::jinja {
namespace {

// Roughly what the allocator and a shared pointer or a map's node add to an object.
constexpr size_t kOverheadBytes = 96;

template <class T>
std::shared_ptr<void> share(T contents, size_t bytes) {
  struct Held {
    Reservation memory;
    T contents;
  };
  const auto held =
      std::make_shared<Held>(Reservation(bytes + kOverheadBytes), std::move(contents));
  return {held, &held->contents};
}

std::shared_ptr<void> share_text(std::string text) {
  Budget::check_text_size(text.size());
  const size_t bytes = text.size();
  return share(std::move(text), bytes);
}

// No string starts with the byte 0xFF, so other keys are filed under it.
std::string filing_name(const Value& key) {
  if (key.is(Type::kString)) return key.as_string();
  if (key.is(Type::kList) || key.is(Type::kDict)) key.fail_expecting("a hashable key");
  return "\xFF" + to_repr(key.is(Type::kBool) ? Value::integer(key.as_integer()) : key);
}

}  // namespace

Value::Value(Type type, int64_t scalar, std::shared_ptr<void> object, int depth)
    : type_(type), depth_(depth), scalar_(scalar), object_(std::move(object)) {
  if (depth > kMaxValueDepth) {
    fail("a value nests more than the limit of {} levels deep", kMaxValueDepth);
  }
}

Value Value::undefined(std::string name) {
  return {Type::kUndefined, 0, share_text(std::move(name))};
}

Value Value::real(double value) { return {Type::kFloat, std::bit_cast<int64_t>(value)}; }

Value Value::long_integer(double nearest, std::string digits) {
  return {Type::kFloat, std::bit_cast<int64_t>(nearest), share_text(std::move(digits))};
}

Value Value::string(std::string text) { return {Type::kString, 0, share_text(std::move(text))}; }

Value Value::markup(std::string text) { return {Type::kString, 1, share_text(std::move(text))}; }

Value Value::list(List items, Type type) {
  int depth = 0;
  for (const Value& item : items) depth = std::max(depth, item.depth_);
  const size_t bytes = items.capacity() * sizeof(Value);
  return {type, 0, share(std::move(items), bytes), depth + 1};
}

Value Value::group(const Value& key, const Value& members) {
  Value pair = list({key, members}, Type::kTuple);
  pair.scalar_ = 1;
  return pair;
}

Value Value::dict(Dict entries) {
  int depth = 0;
  for (const auto& [key, value] : entries) depth = std::max({depth, key.depth_, value.depth_});
  return {Type::kDict, 0, share(std::move(entries), 0), depth + 1};
}

Value Value::name_space(Dict& attributes) {
  return {Type::kNamespace, 0, std::shared_ptr<void>(std::shared_ptr<void>(), &attributes)};
}

Value Value::loop(const Value& items, size_t index) {
  return {Type::kLoop, static_cast<int64_t>(index), items.object_, items.depth_};
}

Value Value::function(Function body, const Value& held) {
  return {Type::kFunction, 0, share(std::move(body), sizeof(Value)), held.depth_ + 1};
}

bool Value::is_true() const {
  switch (type_) {
    case Type::kUndefined:
    case Type::kNone:
      return false;
    case Type::kBool:
    case Type::kInteger:
    case Type::kFloat:
      return as_real() != 0;
    case Type::kString:
      return !as_string().empty();
    case Type::kList:
    case Type::kTuple:
      return !as_list().empty();
    case Type::kDict:
      return as_dict().size() > 0;
    default:
      return true;
  }
}

bool Value::is_same_object(const Value& other) const {
  return type_ == other.type_ && scalar_ == other.scalar_ && object_ == other.object_;
}

int64_t Value::as_integer() const {
  if (!is_integral()) fail_expecting("an integer");
  return scalar_;
}

double Value::as_real() const {
  if (!is_number()) fail_expecting("a number");
  return is_integral() ? static_cast<double>(scalar_) : std::bit_cast<double>(scalar_);
}

const std::string& Value::as_string() const {
  if (!is(Type::kString)) fail_expecting("a string");
  return object<std::string>();
}

const List& Value::as_list() const {
  if (!is_sequence() && !is(Type::kLoop)) fail_expecting("a list");
  return object<List>();
}

const Dict& Value::as_dict() const {
  if (!is(Type::kDict)) fail_expecting("a dict");
  return object<Dict>();
}

Dict& Value::as_namespace() const {
  if (!is(Type::kNamespace)) fail_expecting("a namespace");
  return object<Dict>();
}

const Function& Value::as_function() const {
  if (!is(Type::kFunction)) fail_expecting("a supported function or method");
  return object<Function>();
}

const std::string* Value::digits() const {
  return is(Type::kFloat) && object_ ? &object<std::string>() : nullptr;
}

std::string Value::description() const {
  static constexpr const char* kNames[] = {
      "an undefined value", "none",   "a boolean", "an integer",  "a float",
      "a string",           "a list", "a tuple",   "a generator", "a dict",
      "a namespace",        "a loop", "a function"};
  if (is(Type::kUndefined) && object_)
    return formatted("the undefined '{}'", object<std::string>());
  return kNames[static_cast<size_t>(type_)];
}

void Value::fail_expecting(std::string_view expected) const {
  fail("expected {}, but got {}", expected, description());
}

const Value* Dict::find(std::string_view key) const {
  Budget::spend_bytes(key.size());
  const auto found = positions_.find(key);
  return found == positions_.end() ? nullptr : &entries_[found->second].second;
}

const Value* Dict::find(const Value& key) const {
  return key.is(Type::kString) ? find(key.as_string()) : find(filing_name(key));
}

void Dict::set(const Value& key, Value value) {
  std::string name = filing_name(key);
  Budget::spend_bytes(name.size());
  if (const auto found = positions_.find(name); found != positions_.end()) {
    entries_[found->second].second = std::move(value);
    return;
  }
  memory_.grow(sizeof(Entry) + name.size() + kOverheadBytes);
  entries_.emplace_back(key, std::move(value));
  positions_.emplace(std::move(name), entries_.size() - 1);
}

}  // namespace tokenmill::jinja
