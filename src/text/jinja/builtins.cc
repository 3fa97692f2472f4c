#include "text/jinja/builtins.h"

#include <algorithm>

#include "base/error.h"

namespace tokenmill::jinja {
namespace {

void bind_parameters(const Builtin& builtin, Call& call) {
  const auto& [positional, named] = call.arguments;
  std::array<std::string_view, std::tuple_size_v<decltype(call.bound)>> names;
  size_t count = 0;
  size_t required = 0;
  for (std::string_view rest = builtin.parameters; !rest.empty(); ++count) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    names.at(count) = word.substr(0, word.find('?'));
    if (!word.ends_with('?')) ++required;
  }
  if (positional.size() > count) {
    fail("'{}' takes at most {} arguments, and got {}", builtin.name, count, positional.size());
  }
  for (size_t i = 0; i < positional.size(); ++i) call.bound[i] = &positional[i];
  for (const auto& [key, value] : named) {
    const size_t index = std::ranges::find(names, key.as_string()) - names.begin();
    if (index >= count || index < positional.size()) {
      fail("'{}' got the unexpected argument '{}'", builtin.name, key.as_string());
    }
    call.bound[index] = &value;
  }
  for (size_t i = 0; i < required; ++i) {
    if (call.bound[i] == nullptr) fail("'{}' needs the argument '{}'", builtin.name, names[i]);
  }
}

}  // namespace

Value call_builtin(const Builtin& builtin, const Value& self, const Arguments& arguments) {
  Budget::spend_steps(4);
  Call call{self, arguments};
  if (builtin.parameters != "*") bind_parameters(builtin, call);
  return builtin.run(call);
}

Value as_function(const Builtin& builtin, const Value& self) {
  return Value::function(
      [&builtin, self](const Arguments& arguments) {
        return call_builtin(builtin, self, arguments);
      },
      self);
}

const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name) {
  for (const Builtin& builtin : table) {
    if (builtin.name == name) return &builtin;
  }
  return nullptr;
}

Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments) {
  const Builtin* filter = find_text_filter(name);
  if (filter == nullptr) filter = find_sequence_filter(name);
  if (filter == nullptr) fail("the filter '{}' is not supported", name);
  return call_builtin(*filter, value, arguments);
}

bool apply_test(std::string_view name, const Value& value, const Arguments& arguments) {
  const Builtin* test = find_test(name);
  if (test == nullptr) fail("the test '{}' is not supported", name);
  return call_builtin(*test, value, arguments).is_true();
}

}  // namespace tokenmill::jinja
