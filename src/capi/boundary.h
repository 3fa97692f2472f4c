#pragma once

#include <cstddef>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "base/os/fork.h"
#include "ort_genai_c.h"

// What every function of the C ABI does on the way in and out.
namespace tokenmill::capi {

struct Argument {
  const char* function;
  const char* name;
  bool missing;
};

// A parameter that may not be null, and one that may be only when it has no elements.
#define REQUIRED(pointer) REQUIRED_ARRAY(pointer, 1)
#define REQUIRED_ARRAY(pointer, count) \
  tokenmill::capi::Argument{__func__, #pointer, (pointer) == nullptr && (count) > 0}

void check(std::initializer_list<Argument> arguments);

// The exception that is being handled, as a result.
OgaResult* current_error() noexcept;

// Runs `action` unless an argument is missing, and turns any exception into a result. By itself it
// is for a call that must not wait, and that touches nothing which other threads share.
template <class Action>
OgaResult* attempt(std::initializer_list<Argument> arguments, Action action) noexcept {
  try {
    check(arguments);
    action();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

// The same, with forks held back.
template <class Action>
OgaResult* guarded(std::initializer_list<Argument> arguments, Action action) noexcept {
  const NoFork no_fork;
  return attempt(arguments, [&] {
    check_not_forked_midway();
    action();
  });
}

// For a handle that may hold a model, whose locks its destructor takes.
template <class Handle>
void destroy(Handle* handle) noexcept {
  const NoFork no_fork;
  if (!was_forked_midway()) delete handle;
}

// A copy for OgaDestroyString to free.
const char* owned_string(std::string_view text);

inline std::string_view or_empty(const char* text) { return text == nullptr ? "" : text; }

// Fails on a null element, calling the array `name`.
std::vector<std::string_view> string_list(const char* const* texts, size_t count, const char* name);

}  // namespace tokenmill::capi
