#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "decode/guidance.h"
#include "model/candidate.h"
#include "model/config.h"
#include "text/jinja/value.h"

namespace tokenmill {

enum class ToolChoice { kAuto, kNone, kRequired };

// tokenmill_c.h describes each.
struct ChatOptions {
  std::optional<std::string> system;
  size_t max_new_tokens = 0;
  size_t max_context_tokens = 0;
  bool drop_turns = true;
  std::vector<std::string> stop;
  SearchOptions search;
  float frequency_penalty = 0;
  float presence_penalty = 0;
  std::vector<Candidate> logit_bias;
  std::optional<int32_t> logprobs;
  std::optional<Guidance> format;
  jinja::List tools;  // none with ToolChoice::kNone
  std::vector<std::string> tool_names;
  ToolChoice tool_choice = ToolChoice::kAuto;
  std::optional<std::string> chosen_tool;
  bool parallel_tool_calls = true;
  std::string cache_salt;
  std::string template_text;
  std::string template_variables;  // as JSON
  bool raw = false;
};

// Each of `layers` is a JSON object or empty, and its keys replace those of the ones before.
// `context_length` may be less than the config's.
ChatOptions read_chat_options(std::initializer_list<std::string_view> layers, const Config& config,
                              size_t context_length);

}  // namespace tokenmill
