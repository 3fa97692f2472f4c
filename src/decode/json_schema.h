#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace tokenmill {

struct NarrowedSchema {
  std::string json;
  // Of items and of keys, if x-guidance rules out other whitespace.
  std::optional<std::pair<std::string, std::string>> separators;
};

// XGrammar passes over much that it cannot enforce, such as whatever stands beside a "$ref". This
// gives a schema that it enforces in full, and all of whose values are valid under `text`. It fails
// naming the keyword that stands in the way.
NarrowedSchema narrow_schema(std::string_view text);

}  // namespace tokenmill
