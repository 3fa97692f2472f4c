#include "server/parameters.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/json.h"

namespace tokenmill::server {
namespace {

constexpr size_t kMaxDepth = 64;
// A value takes many times the memory of its text, and a key is compared with each one before it.
constexpr size_t kMaxValues = 200'000;
constexpr size_t kMaxKeys = 2048;

void check_limits(std::string_view text, std::string_view what) {
  const auto check = [what](size_t count, size_t limit, const char* unit) {
    if (count <= limit) return;
    throw ApiError(400, formatted("{} has more than {} {}", what, limit, unit),
                   "request_too_complex");
  };
  std::vector<size_t> keys;  // of each object or array that is open
  size_t values = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\';
    } else if (c == '[' || c == '{') {
      keys.push_back(0);
      check(keys.size(), kMaxDepth, "levels of nesting");
    } else if ((c == ']' || c == '}') && !keys.empty()) {
      keys.pop_back();
    } else if (c == ':' && !keys.empty()) {
      check(++keys.back(), kMaxKeys, "keys in an object");
    }
    if (c == ',' || c == '[' || c == '{') check(++values, kMaxValues, "values");
  }
}

}  // namespace

Json parse_request(std::string_view text, std::string_view what) {
  check_limits(text, what);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    throw ApiError(400, formatted("{} is not valid JSON: {}", what, reason_of(error)),
                   "invalid_json");
  }
}

std::string text_of(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Parameters::Parameters(const Json& object, std::string path)
    : object_(object), path_(std::move(path)) {
  if (object.is_object()) return;
  if (path_.empty()) throw ApiError(400, "the request's body should be a JSON object");
  refuse(path_, "should be an object");
}

std::string Parameters::path_of(std::string_view name) const {
  return formatted("{}{}{}", path_, path_.empty() ? "" : ".", name);
}

const Json* Parameters::find(const std::string& name) {
  taken_.insert(name);
  const auto found = object_.find(name);
  return found == object_.end() || found->is_null() ? nullptr : &*found;
}

const Json& Parameters::require(const std::string& name) {
  if (const Json* value = find(name)) return *value;
  throw ApiError(400, formatted("\"{}\" is required", path_of(name)), "missing_required_parameter",
                 path_of(name));
}

const Json* Parameters::typed(const std::string& name, bool (Json::*is_right)() const,
                              const char* wanted) {
  const Json* value = find(name);
  if (value != nullptr && !(value->*is_right)()) refuse(path_of(name), "should be {}", wanted);
  return value;
}

const Json* Parameters::array(const std::string& name) {
  return typed(name, &Json::is_array, "an array");
}

const Json* Parameters::object(const std::string& name) {
  return typed(name, &Json::is_object, "an object");
}

std::optional<std::string> Parameters::text(const std::string& name) {
  const Json* value = typed(name, &Json::is_string, "text");
  return value ? std::optional(value->get<std::string>()) : std::nullopt;
}

std::string Parameters::required_text(const std::string& name) {
  require(name);
  return *text(name);
}

std::optional<bool> Parameters::flag(const std::string& name) {
  const Json* value = typed(name, &Json::is_boolean, "true or false");
  return value ? std::optional(value->get<bool>()) : std::nullopt;
}

std::optional<int64_t> Parameters::integer(const std::string& name, int64_t least, int64_t most) {
  const Json* value = typed(name, &Json::is_number_integer, "an integer");
  if (value == nullptr) return std::nullopt;
  const auto number = value->get<int64_t>();
  if (number < least || number > most) {
    refuse(path_of(name), "is {}, and should be {} to {}", text_of(*value), least, most);
  }
  return number;
}

void Parameters::allow_only(const std::string& name, std::initializer_list<Json> values) {
  const Json* value = find(name);
  if (value == nullptr || std::ranges::count(values, *value) > 0) return;
  throw ApiError(
      400, formatted("\"{}\" is supported only as {}", path_of(name), text_of(*values.begin())),
      "unsupported_value", path_of(name));
}

void Parameters::refuse_the_rest() const {
  for (const auto& [name, value] : object_.items()) {
    if (value.is_null() || taken_.contains(name)) continue;
    throw ApiError(400, formatted("\"{}\" is not supported", path_of(name)),
                   "unsupported_parameter", path_of(name));
  }
}

}  // namespace tokenmill::server
