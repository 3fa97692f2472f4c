#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <variant>

#include "base/error.h"

namespace tokenmill {

// Sets and gets a struct's fields by name, as GenAI's options are. Each call fails on an unknown
// name, the wrong kind, and a number that an integer cannot hold.
template <class Options>
struct OptionTable {
  using IntegerField = int32_t Options::*;
  using FloatField = float Options::*;
  using BoolField = bool Options::*;
  using Field = std::variant<IntegerField, FloatField, BoolField>;

  struct Option {
    std::string_view name;
    Field field;
  };

  std::string_view kind;  // such as "search"
  std::span<const Option> options;

  bool has(std::string_view name) const {
    return std::ranges::find(options, name, &Option::name) != options.end();
  }

  void set_number(Options& values, std::string_view name, double value) const {
    const Field& field = number_field(name);
    if (const auto* real = std::get_if<FloatField>(&field)) {
      values.** real = static_cast<float>(value);
      return;
    }
    using Limits = std::numeric_limits<int32_t>;
    if (value != std::trunc(value) || value < Limits::min() || value > Limits::max()) {
      fail("the {} option \"{}\" is a 32-bit integer, and cannot be {}", kind, name, value);
    }
    values.*std::get<IntegerField>(field) = static_cast<int32_t>(value);
  }

  double get_number(const Options& values, std::string_view name) const {
    return std::visit([&](auto field) -> double { return values.*field; }, number_field(name));
  }

  BoolField bool_field(std::string_view name) const {
    const auto* field = std::get_if<BoolField>(&find(name));
    if (field == nullptr) fail("the {} option \"{}\" is a number, not true or false", kind, name);
    return *field;
  }

  const Field& number_field(std::string_view name) const {
    const Field& field = find(name);
    if (std::holds_alternative<BoolField>(field)) {
      fail("the {} option \"{}\" is true or false, not a number", kind, name);
    }
    return field;
  }

  const Field& find(std::string_view name) const {
    const auto option = std::ranges::find(options, name, &Option::name);
    if (option == options.end()) fail("there is no {} option \"{}\"", kind, name);
    return option->field;
  }
};

}  // namespace tokenmill
