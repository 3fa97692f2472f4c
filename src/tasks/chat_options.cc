#include "tasks/chat_options.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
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

}  // namespace

ChatOptions read_chat_options(std::initializer_list<std::string_view> layers, const Config& config,
                              size_t context_length) {
  OptionReader reader("chat", layers);
  ChatOptions options;
  if (const auto system = reader.get("system", Type::kString, "text")) {
    options.system = system->as_string();
  }
  options.max_new_tokens = reader.integer("max_new_tokens", 1).value_or(INT32_MAX);
  const auto context = static_cast<int32_t>(context_length);
  options.max_context_tokens = reader.integer("max_context_tokens", 2, context).value_or(context);
  options.search = read_search(reader, config);
  if (const auto tools = reader.get("tools", Type::kList, "an array")) {
    options.tools = tools->as_list();
    options.tool_names = names_of(options.tools);
  }
  if (const auto text = reader.get("template", Type::kString, "text")) {
    options.template_text = text->as_string();
  }
  if (const auto variables = reader.get("template_variables", Type::kDict, "an object")) {
    options.template_variables = jinja::to_json(*variables, {});
  }
  if (const auto raw = reader.get("raw", Type::kBool, "true or false"))
    options.raw = raw->is_true();
  reader.refuse_unknown();
  if (options.raw && (options.system || !options.tools.empty() || !options.template_text.empty() ||
                      !options.template_variables.empty())) {
    fail("the chat option \"raw\" excludes system, tools, template and template_variables");
  }
  return options;
}

}  // namespace tokenmill
