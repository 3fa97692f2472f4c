#include "tasks/chat_options.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/strings.h"
#include "decode/stop_matcher.h"
#include "tasks/option_reader.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/printing.h"
#include "text/reply_parser.h"

namespace tokenmill {
namespace {

using jinja::field;
using jinja::Type;
using jinja::Value;

constexpr double kMinPositive = std::numeric_limits<float>::min();
constexpr double kMaxNumber = std::numeric_limits<float>::max();

SearchOptions read_search(OptionReader& reader, const Config& config) {
  const auto temperature = reader.number("temperature", 0, kMaxNumber, "a number from 0 up");
  const auto top_k = reader.integer("top_k", 0);
  const auto top_p = reader.number("top_p", kMinPositive, 1, "a number above 0, up to 1");
  const auto seed = reader.integer("seed", 0);
  const auto penalty =
      reader.number("repetition_penalty", kMinPositive, kMaxNumber, "a number above 0");

  SearchOptions search = config.search;
  search.min_length = 0;
  search.repetition_penalty = penalty.value_or(search.repetition_penalty);
  if (temperature || top_k || top_p || seed) {
    // Published configs often turn sampling off in several ways at once.
    const SearchOptions usual;
    const bool has_no_choice = search.top_k == 1 || (search.top_k == 0 && search.top_p == 0);
    search.do_sample = true;
    search.temperature =
        temperature.value_or(search.temperature > 0 ? search.temperature : usual.temperature);
    search.top_k = top_k.value_or(has_no_choice ? usual.top_k : search.top_k);
    search.top_p = top_p.value_or(search.top_p > 0 ? search.top_p : 1);
    search.random_seed = seed.value_or(search.random_seed);
  }
  search.top_k = std::min(search.top_k, config.vocab_size);
  return search;
}

std::vector<std::string> names_of(const jinja::List& tools) {
  std::vector<std::string> names;
  for (const Value& tool : tools) {
    const Value name = field(function_of(tool), "name");
    if (!name.is(Type::kString)) {
      fail("tools[{}] should be an object with a \"function\" that has a \"name\"", names.size());
    }
    names.push_back(name.as_string());
  }
  return names;
}

std::vector<std::string> read_stop(OptionReader& reader) {
  const auto is_text = [](const Value& value) { return value.is(Type::kString); };
  const auto given = reader.find("stop", "text or an array of texts", [&](const Value& value) {
    return is_text(value) ||
           (value.is(Type::kList) && std::ranges::all_of(value.as_list(), is_text));
  });
  if (!given) return {};
  std::vector<std::string> stops;
  for (const Value& stop : is_text(*given) ? jinja::List{*given} : given->as_list()) {
    stops.push_back(stop.as_string());
  }
  try {
    [[maybe_unused]] const StopMatcher checked(stops);
  } catch (const Error& error) {
    fail("in the chat option \"stop\", {}", error.what());
  }
  return stops;
}

std::vector<Candidate> read_logit_bias(OptionReader& reader, int32_t vocab_size) {
  const auto given = reader.get("logit_bias", Type::kDict, "an object");
  if (!given) return {};
  std::vector<Candidate> biases;
  for (const auto& [key, bias] : given->as_dict()) {
    const std::string& digits = key.as_string();
    const int32_t id = whole_number<int32_t>(digits).value_or(-1);
    if (id < 0 || id >= vocab_size) {
      fail("the chat option \"logit_bias\" has the key \"{}\", which should be an id from 0 to {}",
           digits, vocab_size - 1);
    }
    if (!bias.is_number() || bias.is(Type::kBool) || !(std::abs(bias.as_real()) <= 100)) {
      fail("the chat option \"logit_bias\" should have a number from -100 to 100 for {}", id);
    }
    biases.push_back({id, static_cast<float>(bias.as_real())});
  }
  return biases;
}

std::optional<Guidance> read_format(OptionReader& reader) {
  std::vector<Guidance> given;
  const auto schema = reader.find("json_schema", "an object or text", [](const Value& value) {
    return value.is(Type::kDict) || value.is(Type::kString);
  });
  if (schema) {
    given.push_back({"json_schema",
                     schema->is(Type::kDict) ? jinja::to_json(*schema, {}) : schema->as_string()});
  }
  for (const char* type : {"regex", "lark_grammar"}) {
    if (const auto text = reader.text(type)) given.push_back({type, *text});
  }
  if (given.size() > 1) fail("the chat option \"{}\" excludes {}", given[0].type, given[1].type);
  return given.empty() ? std::nullopt : std::optional(given[0]);
}

void read_tools(OptionReader& reader, ChatOptions& options) {
  if (const auto tools = reader.get("tools", Type::kList, "an array")) {
    options.tools = tools->as_list();
    options.tool_names = names_of(options.tools);
  }
  options.parallel_tool_calls = reader.flag("parallel_tool_calls").value_or(true);
  const auto name_in = [](const Value& choice) { return field(function_of(choice), "name"); };
  const auto choice =
      reader.find("tool_choice", R"("auto", "none", "required" or a function with a "name")",
                  [&](const Value& value) {
                    const std::string text = value.is(Type::kString) ? value.as_string() : "";
                    return text == "auto" || text == "none" || text == "required" ||
                           name_in(value).is(Type::kString);
                  });
  const std::string mode = choice && choice->is(Type::kString) ? choice->as_string() : "";
  if (!choice || mode == "auto") return;
  if (mode == "none") {
    options.tool_choice = ToolChoice::kNone;
    options.tools.clear();
    options.tool_names.clear();
    return;
  }
  options.tool_choice = ToolChoice::kRequired;
  if (options.tools.empty()) fail("the chat option \"tool_choice\" needs tools to choose from");
  if (mode == "required") return;
  options.chosen_tool = name_in(*choice).as_string();
  options.parallel_tool_calls = false;
  if (std::ranges::count(options.tool_names, options.chosen_tool) == 0) {
    fail("the chat option \"tool_choice\" names \"{}\", which is none of the tools",
         *options.chosen_tool);
  }
}

}  // namespace

ChatOptions read_chat_options(std::initializer_list<std::string_view> layers, const Config& config,
                              size_t context_length) {
  OptionReader reader("chat", layers);
  ChatOptions options;
  options.system = reader.text("system");
  options.max_new_tokens = reader.integer("max_new_tokens", 1).value_or(INT32_MAX);
  const auto context = static_cast<int32_t>(context_length);
  options.max_context_tokens = reader.integer("max_context_tokens", 2, context).value_or(context);
  options.drop_turns = reader.flag("drop_turns").value_or(true);
  options.stop = read_stop(reader);
  options.search = read_search(reader, config);
  const auto penalty = [&](const char* name) {
    return reader.number(name, -2, 2, "a number from -2 to 2").value_or(0);
  };
  options.frequency_penalty = penalty("frequency_penalty");
  options.presence_penalty = penalty("presence_penalty");
  options.logit_bias = read_logit_bias(reader, config.vocab_size);
  options.logprobs = reader.integer("logprobs", 0, 20);
  options.format = read_format(reader);
  read_tools(reader, options);
  options.cache_salt = reader.text("cache_salt").value_or("");
  options.template_text = reader.text("template").value_or("");
  if (const auto variables = reader.get("template_variables", Type::kDict, "an object")) {
    options.template_variables = jinja::to_json(*variables, {});
  }
  options.raw = reader.flag("raw").value_or(false);
  reader.refuse_unknown();
  if (options.raw && (options.system || !options.tools.empty() || !options.template_text.empty() ||
                      !options.template_variables.empty())) {
    fail("the chat option \"raw\" excludes system, tools, template and template_variables");
  }
  return options;
}

}  // namespace tokenmill
