#include "capi/boundary.h"

#include <exception>
#include <new>
#include <string>

#include "base/error.h"
#include "base/out_of_memory.h"

struct OgaResult {
  std::string message;
};

namespace tokenmill::capi {
namespace {

// Stands for the result that there was no memory to make. Only its address is used.
constinit OgaResult out_of_memory;

OgaResult* make_result(const char* message) noexcept {
  try {
    return new OgaResult{message};
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

}  // namespace

void check(std::initializer_list<Argument> arguments) {
  for (const Argument& argument : arguments) {
    if (argument.missing) fail("{}: {} is null", argument.function, argument.name);
  }
}

OgaResult* current_error() noexcept {
  try {
    throw;
  } catch (const OutOfMemory& error) {
    return make_result(error.what());
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const std::exception& error) {
    return make_result(error.what());
  } catch (...) {
    return make_result("an exception of unknown type was thrown");
  }
}

const char* owned_string(std::string_view text) {
  auto* copy = new char[text.size() + 1];
  copy[text.copy(copy, text.size())] = '\0';
  return copy;
}

std::vector<std::string_view> string_list(const char* const* texts, size_t count,
                                          const char* name) {
  std::vector<std::string_view> list;
  for (size_t i = 0; i < count; ++i) {
    if (texts[i] == nullptr) fail("{}[{}] is null", name, i);
    list.emplace_back(texts[i]);
  }
  return list;
}

}  // namespace tokenmill::capi

using tokenmill::capi::out_of_memory;

const char* OgaResultGetError(const OgaResult* result) {
  if (result == nullptr) return nullptr;
  return result == &out_of_memory ? "out of memory" : result->message.c_str();
}

void OgaDestroyResult(OgaResult* result) {
  if (result != &out_of_memory) delete result;
}

void OgaDestroyString(const char* text) { delete[] text; }
