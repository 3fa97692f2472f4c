#include "model/search_options.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <variant>

#include "base/error.h"

namespace tokenmill {
namespace {

using IntegerField = int32_t SearchOptions::*;
using FloatField = float SearchOptions::*;
using BoolField = bool SearchOptions::*;
using Field = std::variant<IntegerField, FloatField, BoolField>;

struct Option {
  std::string_view name;
  Field field;
};

constexpr Option kOptions[] = {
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

const Field& find_field(std::string_view name) {
  const auto* option = std::ranges::find(kOptions, name, &Option::name);
  if (option == std::end(kOptions)) fail("there is no search option \"{}\"", name);
  return option->field;
}

const Field& number_field(std::string_view name) {
  const Field& field = find_field(name);
  if (std::holds_alternative<BoolField>(field)) {
    fail("the search option \"{}\" is true or false, not a number", name);
  }
  return field;
}

BoolField bool_field(std::string_view name) {
  const auto* field = std::get_if<BoolField>(&find_field(name));
  if (field == nullptr) fail("the search option \"{}\" is a number, not true or false", name);
  return *field;
}

}  // namespace

bool SearchOptions::has_option(std::string_view name) {
  return std::ranges::find(kOptions, name, &Option::name) != std::end(kOptions);
}

void SearchOptions::set_number(std::string_view name, double value) {
  const Field& field = number_field(name);
  if (const auto* real = std::get_if<FloatField>(&field)) {
    this->** real = static_cast<float>(value);
    return;
  }
  using Limits = std::numeric_limits<int32_t>;
  if (value != std::trunc(value) || value < Limits::min() || value > Limits::max()) {
    fail("the search option \"{}\" is a 32-bit integer, and cannot be {}", name, value);
  }
  this->*std::get<IntegerField>(field) = static_cast<int32_t>(value);
}

void SearchOptions::set_bool(std::string_view name, bool value) { this->*bool_field(name) = value; }

double SearchOptions::get_number(std::string_view name) const {
  return std::visit([this](auto field) -> double { return this->*field; }, number_field(name));
}

bool SearchOptions::get_bool(std::string_view name) const { return this->*bool_field(name); }

}  // namespace tokenmill
