#include "model/settings.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <type_traits>

#include "base/error.h"
#include "base/os/environment.h"

namespace tokenmill {
namespace {

template <auto Field>
void choose(Settings& settings, size_t choice) {
  settings.*Field = static_cast<std::remove_reference_t<decltype(settings.*Field)>>(choice);
}

template <auto Field>
void choose_flag(Settings& settings, size_t choice) {
  settings.*Field = choice % 2 == 0;
}

struct Setting {
  std::string_view entry;
  const char* variable;
  std::array<std::string_view, 4> choices;  // in the order of the field's enum; then empty
  void (*choose)(Settings&, size_t choice);
};

constexpr Setting kSettings[] = {
    {"tokenmill.weights",
     "TOKENMILL_WEIGHTS",
     {"int8", "int4", "original"},
     choose<&Settings::weights>},
    {"tokenmill.kv", "TOKENMILL_KV", {"auto", "fp16", "fp32"}, choose<&Settings::kv>},
    {"tokenmill.activations",
     "TOKENMILL_ACTIVATIONS",
     {"auto", "int8", "fp32"},
     choose<&Settings::activations>},
    {"tokenmill.backend", "TOKENMILL_BACKEND", {"auto", "cpu", "ort"}, choose<&Settings::backend>},
    {"tokenmill.keep_eos",
     "TOKENMILL_KEEP_EOS",
     {"true", "false", "1", "0"},
     choose_flag<&Settings::keep_eos>},
};

size_t find_choice(const Setting& setting, std::string_view source, std::string_view value) {
  const size_t count = std::ranges::find(setting.choices, "") - setting.choices.begin();
  std::string known;
  for (size_t choice = 0; choice < count; ++choice) {
    if (setting.choices[choice] == value) return choice;
    if (choice > 0) known += choice + 1 < count ? ", " : " or ";
    known += setting.choices[choice];
  }
  fail("{} is \"{}\", and should be {}", source, value, known);
}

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
      setting.choose(settings, find_choice(setting, setting.entry, entry->second));
    } else if (const auto value = environment_variable(setting.variable)) {
      setting.choose(settings, find_choice(setting, setting.variable, *value));
    }
  }
  return settings;
}

}  // namespace tokenmill
