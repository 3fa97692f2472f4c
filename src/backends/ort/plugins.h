#pragma once

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/config.h"

struct OrtSessionOptions;

// Providers that come as libraries of their own, and list their devices. These need ONNX Runtime
// 1.22. Any threads may call these functions.
namespace tokenmill::ort {

void register_plugin(const std::string& name, const std::string& path);
// Fails while the library is held.
void unregister_plugin(const std::string& name);

// Why each library that is not registered failed to be, as sentences that start with ". ".
std::string plugin_failures();

// The providers that have devices, as a config names them.
std::set<std::string, std::less<>> plugin_providers();

// Adds the provider on those of its devices that the config chooses. Returns false if it has none
// at all.
bool append_plugin(const Provider& provider, OrtSessionOptions* options);

// Keeps the libraries of the enabled providers registered, since a session runs their code.
using HeldPlugins = std::vector<std::shared_ptr<const void>>;
HeldPlugins hold_plugins(const SessionOptions& session);

}  // namespace tokenmill::ort
