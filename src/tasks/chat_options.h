#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/config.h"
#include "text/jinja/value.h"

namespace tokenmill {

// tokenmill_c.h describes each.
struct ChatOptions {
  std::optional<std::string> system;
  size_t max_new_tokens = 0;
  size_t max_context_tokens = 0;
  SearchOptions search;
  jinja::List tools;
  std::vector<std::string> tool_names;
  std::string template_text;
  std::string template_variables;  // as JSON
  bool raw = false;
};

// Each of `layers` is a JSON object or empty, and its keys replace those of the ones before.
// `context_length` may be less than the config's.
ChatOptions read_chat_options(std::initializer_list<std::string_view> layers, const Config& config,
                              size_t context_length);

}  // namespace tokenmill
