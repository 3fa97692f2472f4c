#include "model/speculative_options.h"

#include "model/option_table.h"

namespace tokenmill {
namespace {

constexpr OptionTable<SpeculativeOptions>::Option kOptions[] = {
    {"max_draft_tokens", &SpeculativeOptions::max_draft_tokens},
    {"ngram_size", &SpeculativeOptions::ngram_size},
    {"min_adaptive_k", &SpeculativeOptions::min_adaptive_k},
    {"ngram_chained_lookup", &SpeculativeOptions::ngram_chained_lookup},
    {"cooldown", &SpeculativeOptions::cooldown},
};

constexpr OptionTable<SpeculativeOptions> kTable = {"speculative", kOptions};

}  // namespace

bool SpeculativeOptions::has_option(std::string_view name) { return kTable.has(name); }

void SpeculativeOptions::set_number(std::string_view name, double value) {
  SpeculativeOptions changed = *this;
  kTable.set_number(changed, name, value);
  if (changed.ngram_size == 1) fail("ngram_size is 1, and should be 0 or 2 to {}", kLimit);
  const int least = name == "max_draft_tokens" ? 1 : 0;
  if (value < least || value > kLimit) {
    fail("{} is {}, and should be {} to {}", name, value, least, kLimit);
  }
  *this = changed;
}

void SpeculativeOptions::set_bool(std::string_view name, bool value) {
  this->*kTable.bool_field(name) = value;
}

double SpeculativeOptions::get_number(std::string_view name) const {
  return kTable.get_number(*this, name);
}

bool SpeculativeOptions::get_bool(std::string_view name) const {
  return this->*kTable.bool_field(name);
}

}  // namespace tokenmill
