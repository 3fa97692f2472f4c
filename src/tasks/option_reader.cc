#include "tasks/option_reader.h"

#include <string>

#include "base/error.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/printing.h"

namespace tokenmill {

using jinja::Type;
using jinja::Value;

OptionReader::OptionReader(const char* task, std::initializer_list<std::string_view> layers)
    : task_(task) {
  for (const std::string_view json : layers) {
    if (json.empty()) continue;
    const Value layer =
        jinja::read_json_as(Type::kDict, json, formatted("the text of the {}'s options", task));
    for (const auto& [name, value] : layer.as_dict()) given_.set(name, value);
  }
}

std::optional<Value> OptionReader::get(std::string_view name, Type type, std::string_view wanted) {
  return find(name, wanted, [type](const Value& value) { return value.is(type); });
}

std::optional<int32_t> OptionReader::integer(std::string_view name, int32_t least, int32_t most) {
  const auto found =
      find(name, formatted("an integer from {} to {}", least, most), [=](const Value& value) {
        return value.is(Type::kInteger) && value.as_integer() >= least &&
               value.as_integer() <= most;
      });
  return found ? std::optional(static_cast<int32_t>(found->as_integer())) : std::nullopt;
}

std::optional<float> OptionReader::number(std::string_view name, double least, double most,
                                          std::string_view wanted) {
  const auto found = find(name, wanted, [=](const Value& value) {
    return value.is_number() && !value.is(Type::kBool) && value.as_real() >= least &&
           value.as_real() <= most;
  });
  return found ? std::optional(static_cast<float>(found->as_real())) : std::nullopt;
}

std::optional<bool> OptionReader::flag(std::string_view name) {
  const auto found = get(name, Type::kBool, "true or false");
  return found ? std::optional(found->is_true()) : std::nullopt;
}

std::optional<std::string> OptionReader::text(std::string_view name) {
  const auto found = get(name, Type::kString, "text");
  return found ? std::optional(found->as_string()) : std::nullopt;
}

std::string OptionReader::to_json() const { return jinja::to_json(Value::dict(given_), {}); }

void OptionReader::refuse_unknown() const {
  for (const auto& [name, value] : given_) {
    if (known_.find(name) != nullptr) continue;
    std::string names;
    for (const auto& known : known_) names += (names.empty() ? "" : ", ") + known.first.as_string();
    fail("there is no {} option \"{}\"; the options are {}", task_, name.as_string(), names);
  }
}

std::optional<Value> OptionReader::find(std::string_view name, std::string_view wanted,
                                        const std::function<bool(const Value&)>& accepts) {
  known_.set(name, {});
  const Value* value = given_.find(name);
  if (value == nullptr || value->is(Type::kNone)) return std::nullopt;
  if (!accepts(*value)) {
    fail("the {} option \"{}\" is {}, and should be {}", task_, name,
         value->is_number() ? jinja::to_json(*value, {}) : value->description(), wanted);
  }
  return *value;
}

}  // namespace tokenmill
