#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "text/tokenizer/field.h"

namespace tokenmill::tokenizer {

template <class T>
struct Choice {
  std::string_view name;
  T value;
};

// The value that `name` picks. `kind` says what is being picked, for the error.
template <class T, size_t N>
const T& choose(const Choice<T> (&choices)[N], std::string_view kind, std::string_view name) {
  std::string known;
  for (const Choice<T>& choice : choices) {
    if (choice.name == name) return choice.value;
    known += known.empty() ? "" : ", ";
    known += choice.name;
  }
  fail("the {} \"{}\" is not supported (supported: {})", kind, name, known);
}

// Each step is a pass over the text and a level of the call stack.
inline constexpr size_t kMaxSteps = 64;

// A component's steps in order: none for null, and for a Sequence those under its `list_key`.
std::vector<Field> steps_of(const Field& component, std::string_view list_key);

template <class T>
using StepReader = void (*)(const Field& step, T& result);

// Lets the reader for each step's type add that step to the result.
template <class T, size_t N>
T read_steps(const Choice<StepReader<T>> (&readers)[N], std::string_view kind,
             const std::vector<Field>& steps) {
  T result;
  for (const Field& step : steps) choose(readers, kind, step["type"].string())(step, result);
  return result;
}

}  // namespace tokenmill::tokenizer
