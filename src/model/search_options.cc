#include "model/search_options.h"

#include "model/option_table.h"

namespace tokenmill {
namespace {

constexpr OptionTable<SearchOptions>::Option kOptions[] = {
    {"max_length", &SearchOptions::max_length},
    {"min_length", &SearchOptions::min_length},
    {"batch_size", &SearchOptions::batch_size},
    {"num_beams", &SearchOptions::num_beams},
    {"num_return_sequences", &SearchOptions::num_return_sequences},
    {"no_repeat_ngram_size", &SearchOptions::no_repeat_ngram_size},
    {"top_k", &SearchOptions::top_k},
    {"random_seed", &SearchOptions::random_seed},
    {"chunk_size", &SearchOptions::chunk_size},
    {"temperature", &SearchOptions::temperature},
    {"top_p", &SearchOptions::top_p},
    {"repetition_penalty", &SearchOptions::repetition_penalty},
    {"length_penalty", &SearchOptions::length_penalty},
    {"diversity_penalty", &SearchOptions::diversity_penalty},
    {"blank_penalty", &SearchOptions::blank_penalty},
    {"do_sample", &SearchOptions::do_sample},
    {"early_stopping", &SearchOptions::early_stopping},
    {"past_present_share_buffer", &SearchOptions::past_present_share_buffer},
};

constexpr OptionTable<SearchOptions> kTable = {"search", kOptions};

}  // namespace

bool SearchOptions::has_option(std::string_view name) { return kTable.has(name); }

void SearchOptions::set_number(std::string_view name, double value) {
  kTable.set_number(*this, name, value);
}

void SearchOptions::set_bool(std::string_view name, bool value) {
  this->*kTable.bool_field(name) = value;
}

double SearchOptions::get_number(std::string_view name) const {
  return kTable.get_number(*this, name);
}

bool SearchOptions::get_bool(std::string_view name) const { return this->*kTable.bool_field(name); }

}  // namespace tokenmill
