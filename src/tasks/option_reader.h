#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "text/jinja/value.h"

namespace tokenmill {

// Hands out a task's options by name, and so learns which names exist. One that is absent or null
// gives nothing, and one of the wrong kind fails, saying what was `wanted`.
class OptionReader {
 public:
  // Each of `layers` is a JSON object or empty, and its keys replace those of the ones before.
  OptionReader(const char* task, std::initializer_list<std::string_view> layers);

  std::optional<jinja::Value> get(std::string_view name, jinja::Type type, std::string_view wanted);
  std::optional<int32_t> integer(std::string_view name, int32_t least, int32_t most = INT32_MAX);
  std::optional<float> number(std::string_view name, double least, double most,
                              std::string_view wanted);

  std::optional<bool> flag(std::string_view name);
  std::optional<std::string> text(std::string_view name);
  std::optional<jinja::Value> find(std::string_view name, std::string_view wanted,
                                   const std::function<bool(const jinja::Value&)>& accepts);

  void refuse_unknown() const;
  // The layers as one.
  std::string to_json() const;

 private:
  const char* task_;
  jinja::Dict given_;
  jinja::Dict known_;
};

}  // namespace tokenmill
