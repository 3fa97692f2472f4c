#include "model/settings.h"

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "base/error.h"
#include "base/os/environment.h"
#include "base/strings.h"

namespace tokenmill {
namespace {

// What a setting was given, and by which entry or variable.
struct Given {
  std::string_view source;
  std::string_view value;

  size_t choice(std::initializer_list<std::string_view> choices) const {
    std::string known;
    for (size_t index = 0; const std::string_view choice : choices) {
      if (choice == value) return index;
      if (index++ > 0) known += index < choices.size() ? ", " : " or ";
      known += choice;
    }
    fail("{} is \"{}\", and should be {}", source, value, known);
  }

  // The names are in the order of the enum.
  template <class Enum>
  void read(Enum& field, std::initializer_list<std::string_view> names) const {
    field = static_cast<Enum>(choice(names));
  }

  bool flag() const { return choice({"true", "false", "1", "0"}) % 2 == 0; }

  size_t count() const {
    if (const auto number = whole_number<uint32_t>(value)) return *number;
    fail("{} is \"{}\", and should be a whole number, 0 to {}", source, value, UINT32_MAX);
  }
};

struct Setting {
  std::string_view entry;
  const char* variable;
  void (*read)(Settings&, const Given&);
};

constexpr Setting kSettings[] = {
    {"tokenmill.weights", "TOKENMILL_WEIGHTS",
     [](Settings& to, const Given& given) {
       given.read(to.weights, {"int8", "int4", "original"});
     }},
    {"tokenmill.kv", "TOKENMILL_KV",
     [](Settings& to, const Given& given) { given.read(to.kv, {"auto", "fp16", "fp32", "int8"}); }},
    {"tokenmill.activations", "TOKENMILL_ACTIVATIONS",
     [](Settings& to, const Given& given) {
       given.read(to.activations, {"auto", "int8", "fp32"});
     }},
    {"tokenmill.backend", "TOKENMILL_BACKEND",
     [](Settings& to, const Given& given) {
       given.read(to.backend, {"auto", "cpu", "cuda", "ort"});
     }},
    {"tokenmill.keep_eos", "TOKENMILL_KEEP_EOS",
     [](Settings& to, const Given& given) { to.keep_eos = given.flag(); }},
    {"tokenmill.chat_prompt_lookup", "TOKENMILL_CHAT_PROMPT_LOOKUP",
     [](Settings& to, const Given& given) { to.chat_prompt_lookup = given.flag(); }},
    {"tokenmill.prefix_cache_tokens", "TOKENMILL_PREFIX_CACHE_TOKENS",
     [](Settings& to, const Given& given) { to.prefix_cache_tokens = given.count(); }},
    {"tokenmill.kv_budget_tokens", "TOKENMILL_KV_BUDGET_TOKENS",
     [](Settings& to, const Given& given) { to.kv_budget_tokens = given.count(); }},
};

void check_known(std::string_view entry) {
  std::string known;
  for (const Setting& setting : kSettings) {
    if (setting.entry == entry) return;
    known += formatted("{}{}", known.empty() ? "" : ", ", setting.entry);
  }
  fail("there is no setting \"{}\"; the settings are {}", entry, known);
}

}  // namespace

Settings read_settings(const std::map<std::string, std::string>& session_entries) {
  for (const auto& [entry, value] : session_entries) {
    if (entry.starts_with("tokenmill.")) check_known(entry);
  }
  Settings settings;
  for (const Setting& setting : kSettings) {
    const auto entry = session_entries.find(std::string(setting.entry));
    if (entry != session_entries.end()) {
      setting.read(settings, {setting.entry, entry->second});
    } else if (const auto value = environment_variable(setting.variable)) {
      setting.read(settings, {setting.variable, *value});
    }
  }
  return settings;
}

}  // namespace tokenmill
