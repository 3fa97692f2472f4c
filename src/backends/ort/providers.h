#pragma once

#include <string_view>

#include "model/config.h"

struct OrtSessionOptions;

namespace tokenmill::ort {

// Throws Unsupported if an enabled provider is neither built in nor registered.
void check_providers(const SessionOptions& session);

// Adds the enabled providers in order, each with its options. They have passed that check.
void append_providers(const SessionOptions& session, OrtSessionOptions* options);

// GenAI's name for the device of the first provider that is not the CPU's, or "CPU".
std::string_view device_type(const SessionOptions& session);

}  // namespace tokenmill::ort
