#pragma once

#include <cstdint>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "server/api_error.h"

namespace tokenmill::server {

// The order of a schema's properties is the order in which the model writes them.
using Json = nlohmann::ordered_json;

// Throws a 400 for what is not JSON, or is past the limits on nesting and on the number of values.
Json parse_request(std::string_view text, std::string_view what = "the request's body");
// With U+FFFD for what is not UTF-8, which an error's message may quote.
std::string text_of(const Json& value);

// Hands out an object's members by name, and so learns which were not wanted. Null counts as
// absent. Every fault is a 400 that names the parameter.
class Parameters {
 public:
  // `path` is the object's own, such as "messages[2]".
  explicit Parameters(const Json& object, std::string path = {});

  std::string path_of(std::string_view name) const;

  const Json* find(const std::string& name);
  const Json& require(const std::string& name);
  const Json* array(const std::string& name);
  const Json* object(const std::string& name);
  std::optional<std::string> text(const std::string& name);
  std::string required_text(const std::string& name);
  std::optional<bool> flag(const std::string& name);
  std::optional<int64_t> integer(const std::string& name, int64_t least, int64_t most);

  // For a parameter that only has values which ask for what happens anyway.
  void allow_only(const std::string& name, std::initializer_list<Json> values);
  void refuse_the_rest() const;

 private:
  const Json* typed(const std::string& name, bool (Json::*is_right)() const, const char* wanted);

  const Json& object_;
  std::string path_;
  std::set<std::string> taken_;
};

}  // namespace tokenmill::server
