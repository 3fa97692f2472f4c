#pragma once

#include <cstddef>
#include <string_view>

#include "base/tensor.h"

// The process-wide log. It is silent until "enabled" is set.
namespace tokenmill::log {

// What an entry is about. Each has a switch of the same name, in snake case.
enum class Topic {
  kWarning,
  kGenerateNextToken,
  kAppendNextTokens,
  kHitEos,
  kHitMaxLength,
  kModelInputValues,
  kModelOutputShapes,
  kModelOutputValues,
  kModelLogits,
  kOrtLib,
  kGraphCapture,
};

// GenAI's switches. Unknown names fail.
void set_bool(std::string_view name, bool value);
void set_string(std::string_view name, std::string_view value);

// Sends the log to `callback` instead of a file. Null means standard error.
using Callback = void (*)(const char* text, size_t length);
void set_callback(Callback callback);

// Cheap. The functions below ask too, so callers need it only to skip preparing an entry.
bool is_on(Topic topic);

// Writes one line. Control characters are escaped, since messages quote users' files.
void write(Topic topic, std::string_view message);
// The type and shape, and `with_values` a sample of them and, under "value_stats", statistics.
void write_tensor(Topic topic, std::string_view name, const Tensor& tensor, bool with_values);

inline void warning(std::string_view message) { write(Topic::kWarning, message); }

}  // namespace tokenmill::log
