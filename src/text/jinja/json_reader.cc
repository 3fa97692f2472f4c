#include "text/jinja/json_reader.h"

#include <charconv>

#include "base/error.h"
#include "base/json.h"

namespace tokenmill::jinja {
namespace {

// Builds values from the parser's events. Going through nlohmann::ordered_json would take time
// quadratic in an object's size, and round long integers.
class ValueBuilder {
 public:
  explicit ValueBuilder(std::string_view source) : source_(source), open_(1) {}

  Value result() const { return open_[0].at(0); }

  bool null() { return add(Value::none()); }
  bool boolean(bool value) { return add(Value::boolean(value)); }
  bool number_integer(int64_t value) { return add(Value::integer(value)); }
  bool number_unsigned(uint64_t value) {
    return std::in_range<int64_t>(value) ? number_integer(value)
                                         : number_float(value, std::to_string(value));
  }
  bool number_float(double value, const std::string& text) {
    // The parser's own value is cut short where the locale's decimal mark has several bytes.
    std::from_chars(text.data(), text.data() + text.size(), value);
    const bool integer = text.find_first_not_of("-0123456789") == std::string::npos;
    return add(integer ? Value::long_integer(value, text) : Value::real(value));
  }
  bool string(std::string& text) { return add(Value::string(std::move(text))); }
  bool key(std::string& text) { return string(text); }
  bool binary(Json::binary_t&) { return false; }

  bool start_array(size_t) {
    if (open_.size() > kMaxJsonDepth) {
      fail("{} nests more than {} levels deep", source_, kMaxJsonDepth);
    }
    open_.emplace_back();
    return true;
  }
  bool end_array() { return add(Value::list(close())); }

  bool start_object(size_t size) { return start_array(size); }
  bool end_object() {
    const List keys_and_values = close();
    Dict entries;
    for (size_t i = 0; i < keys_and_values.size(); i += 2) {
      entries.set(keys_and_values[i], keys_and_values[i + 1]);
    }
    return add(Value::dict(std::move(entries)));
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) {
    fail("{} is not valid JSON: {}", source_, reason_of(error));
  }

 private:
  bool add(Value value) {
    open_.back().push_back(std::move(value));
    return true;
  }

  List close() {
    List items = std::move(open_.back());
    open_.pop_back();
    return items;
  }

  std::string_view source_;
  std::vector<List> open_;
};

}  // namespace

Value read_json(std::string_view text, std::string_view source) {
  if (text.size() > kMaxJsonBytes) {
    fail("{} is {} bytes long, and the limit is {}", source, text.size(), kMaxJsonBytes);
  }
  ValueBuilder builder(source);
  Json::sax_parse(text, &builder);
  return builder.result();
}

Value read_json_as(Type type, std::string_view text, std::string_view source) {
  Value value = jinja::read_json(text, source);
  if (!value.is(type)) {
    fail("{} should be a JSON {}, but is {}", source, type == Type::kList ? "array" : "object",
         value.description());
  }
  return value;
}

Value field(const Value& object, std::string_view key) {
  const Value* found = object.is(Type::kDict) ? object.as_dict().find(key) : nullptr;
  return found != nullptr && !found->is(Type::kNone) ? *found : Value();
}

}  // namespace tokenmill::jinja
