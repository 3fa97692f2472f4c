#pragma once

#include <onnxruntime_c_api.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

// ONNX Runtime's C API. The library is loaded on first use.
namespace tokenmill::ort {

struct Library {
  const OrtApi* api = nullptr;
  const OrtApi* plugin_api = nullptr;  // with the calls for provider libraries, if it has those
  std::string version;
  OrtEnv* environment = nullptr;
  OrtMemoryInfo* host_memory = nullptr;
};

// Throws Unsupported, saying how to supply the library, if there is none. A later call looks again.
const Library& library();

inline const OrtApi& api() { return *library().api; }

// Turns a failure into an Error with ONNX Runtime's message.
void check(OrtStatus* status);

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// Calls a function whose last parameter receives a new object.
template <class T, class Function, class... Args>
Owned<T> create(void (*release)(T*), Function function, Args... args) {
  T* object = nullptr;
  check(function(args..., &object));
  return {object, release};
}

// Calls a function whose last parameter receives a plain value, or a borrowed one.
template <class T, class Function, class... Args>
T ask(Function function, Args... args) {
  T answer{};
  check(function(args..., &answer));
  return answer;
}

// A view of options, as the API takes them.
struct Pairs {
  explicit Pairs(const std::map<std::string, std::string>& options);

  std::vector<const char*> keys;
  std::vector<const char*> values;
};

}  // namespace tokenmill::ort
