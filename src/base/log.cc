#include "base/log.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/os/fork.h"
#include "base/os/system_error.h"
#include "base/tensor_text.h"

namespace tokenmill::log {
namespace {

// The topics in their order, then the switches that apply to all of them.
constexpr auto kSwitchNames = std::to_array<std::string_view>(
    {"warning", "generate_next_token", "append_next_tokens", "hit_eos", "hit_max_length",
     "model_input_values", "model_output_shapes", "model_output_values", "model_logits", "ort_lib",
     "graph_capture", "enabled", "ansi_tags", "value_stats"});

constexpr std::string_view switch_name(Topic topic) {
  return kSwitchNames[static_cast<size_t>(topic)];
}
static_assert(switch_name(Topic::kGraphCapture) == "graph_capture");

// 0 for an unknown name.
constexpr uint32_t switch_bit(std::string_view name) {
  const auto found = std::ranges::find(kSwitchNames, name);
  return found == kSwitchNames.end() ? 0 : 1U << (found - kSwitchNames.begin());
}

constexpr uint32_t kEnabled = switch_bit("enabled");
constexpr uint32_t kAnsiTags = switch_bit("ansi_tags");
constexpr uint32_t kValueStats = switch_bit("value_stats");
constexpr uint32_t kOnAtFirst = switch_bit("warning") | kAnsiTags | kValueStats;

constinit std::atomic<uint32_t> switches = kOnAtFirst;

bool all_on(uint32_t bits) { return (switches.load(std::memory_order_relaxed) & bits) == bits; }

// It has no destructor, as a finalizer may log during exit.
struct Destination {
  std::recursive_mutex mutex;  // a callback may call back into the library
  std::FILE* file = nullptr;
  Callback callback = nullptr;
};

constinit Destination destination;

// A callback may wait for a thread that is forking, as Python's does for the interpreter's lock. So
// forks do not wait for this mutex, and the child gets a new one.
[[maybe_unused]] const bool kUnlockedInChild =
    after_fork_in_child([] { std::construct_at(&destination.mutex); });

void redirect(std::FILE* file, Callback callback) {
  const MayFork may_fork;
  const std::scoped_lock lock(destination.mutex);
  destination.callback = callback;
  if (std::FILE* old = std::exchange(destination.file, file)) std::fclose(old);
}

void send(const std::string& line) {
  const MayFork may_fork;
  const std::scoped_lock lock(destination.mutex);
  if (destination.callback != nullptr) return destination.callback(line.c_str(), line.size());
  std::FILE* file = destination.file != nullptr ? destination.file : stderr;
  std::fputs(line.c_str(), file);
  std::fflush(file);
}

std::string tag(Topic topic) {
  if (!all_on(kAnsiTags)) return std::string(switch_name(topic));
  constexpr int kYellow = 33, kCyan = 36;
  const int colour = topic == Topic::kWarning ? kYellow : kCyan;
  return formatted("\x1b[1;{}m{}\x1b[0m", colour, switch_name(topic));
}

}  // namespace

void set_bool(std::string_view name, bool value) {
  const uint32_t bit = switch_bit(name);
  if (bit == 0) {
    std::string known;
    for (const std::string_view each : kSwitchNames) known += formatted(" {}", each);
    fail("unknown log option \"{}\"; the bools are:{}", name, known);
  }
  if (value) {
    switches |= bit;
  } else {
    switches &= ~bit;
  }
}

void set_string(std::string_view name, std::string_view value) {
  if (name != "filename") fail("unknown log option \"{}\"; the only string is \"filename\"", name);
  if (value.empty()) return redirect(nullptr, nullptr);
  std::FILE* file = std::fopen(std::string(value).c_str(), "we");  // e: closed on exec
  if (const int code = errno; file == nullptr) fail_to("write the log file", value, code);
  redirect(file, nullptr);
}

void set_callback(Callback callback) { redirect(nullptr, callback); }

bool is_on(Topic topic) { return all_on(kEnabled | 1U << static_cast<int>(topic)); }

void write(Topic topic, std::string_view message) {
  if (!is_on(topic)) return;
  std::string line = tag(topic) + ": ";
  for (const char character : message) {
    const unsigned code = static_cast<unsigned char>(character);
    if (code < 0x20 || code == 0x7F) {
      line += formatted("\\x{:02x}", code);
    } else {
      line += character;
    }
  }
  send(line + '\n');
}

void write_tensor(Topic topic, std::string_view name, const Tensor& tensor, bool with_values) {
  if (!is_on(topic)) return;
  std::string message =
      formatted("{} {} {}", name, name_of(tensor.type()), describe_shape(tensor.shape()));
  if (with_values && !tensor.bytes().empty()) {
    message += " = " + sample_of_values(tensor);
    if (all_on(kValueStats)) message += formatted(" ({})", statistics_of_values(tensor));
  }
  write(topic, message);
}

}  // namespace tokenmill::log
