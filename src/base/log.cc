#include "base/log.h"

#include <atomic>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>
#include <utility>

#include "base/error.h"

namespace tokenmill::log {
namespace {

std::atomic<bool> enabled = false;
std::atomic<bool> warnings = true;

struct Destination {
  std::recursive_mutex mutex;  // a callback may call back into the library
  std::ofstream file;
  Callback callback = nullptr;
};

Destination& destination() {
  static auto& instance = *new Destination;  // never destroyed: a finalizer may log during exit
  return instance;
}

void redirect(std::ofstream file, Callback callback) {
  Destination& to = destination();
  const std::scoped_lock lock(to.mutex);
  to.file = std::move(file);
  to.callback = callback;
}

void write(const std::string& line) {
  Destination& to = destination();
  const std::scoped_lock lock(to.mutex);
  if (to.callback != nullptr) {
    to.callback(line.c_str(), line.size());
  } else if (to.file.is_open()) {
    to.file << line << std::flush;
  } else {
    std::fputs(line.c_str(), stderr);
  }
}

}  // namespace

void set_bool(std::string_view name, bool value) {
  if (name == "enabled") {
    enabled = value;
  } else if (name == "warning") {
    warnings = value;
  } else {
    fail("the log option \"{}\" is not supported; \"enabled\" and \"warning\" are", name);
  }
}

void set_string(std::string_view name, std::string_view value) {
  if (name != "filename") fail("unknown log option \"{}\"; the only string is \"filename\"", name);
  std::ofstream file;
  if (!value.empty()) {
    file.open(std::filesystem::path(value));
    if (!file) fail("cannot write the log file {}", value);
  }
  redirect(std::move(file), nullptr);
}

void set_callback(Callback callback) { redirect({}, callback); }

void warning(std::string_view message) {
  if (enabled && warnings) write(formatted("warning: {}\n", message));
}

}  // namespace tokenmill::log
