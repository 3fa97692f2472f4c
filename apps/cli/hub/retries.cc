#include "cli/hub/retries.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "cli/console.h"

namespace tokenmill::cli {
namespace {

using namespace std::chrono_literals;

constexpr long kRequestTimeout = 408;
constexpr long kTooManyRequests = 429;
constexpr int kMaxRetries = 3;
constexpr int kMaxRetriesWhenLimited = 7;  // half a minute, if the server names no time
constexpr auto kFirstPause = 250ms;
constexpr auto kLongestWait = 300s;  // the hub counts requests over five minutes

}  // namespace

bool Retries::pause_after(const HttpError& error) {
  const long status = error.status();
  const bool limited = status == kTooManyRequests;
  const bool passing = limited || status <= HttpError::kBrokenOff || status == kRequestTimeout ||
                       status == kRangeNotSatisfiable || status >= 500;
  if (!passing || failures_ >= (limited ? kMaxRetriesWhenLimited : kMaxRetries)) return false;
  if (error.wait() > kLongestWait) {
    fail("{}, and asks for a wait of {} seconds", error.what(), error.wait().count());
  }
  const std::chrono::duration<double> pause = std::max<std::chrono::milliseconds>(
      std::max(error.wait(), 0s), kFirstPause * (1 << failures_++));
  print_note(formatted("Trying again in {} s: {}", pause.count(), error.what()));
  std::this_thread::sleep_for(pause);
  return true;
}

}  // namespace tokenmill::cli
