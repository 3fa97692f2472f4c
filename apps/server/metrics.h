#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "server/queue.h"

namespace tokenmill::server {

enum class Counter { kRequests, kReplies, kPromptTokens, kCachedTokens, kGeneratedTokens, kAudio };
enum class Timing { kQueue, kFirstToken, kNextToken, kRequest };

// What Prometheus reads. Any thread may use it.
class Metrics {
 public:
  // `labels` are as in the text format, such as status="200". A client's text never goes there.
  void add(Counter counter, double amount, const std::string& labels = {});
  void observe(Timing timing, double seconds);

  std::string text(Queue::Load load) const;

 private:
  static constexpr std::array kBounds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,   0.25, 0.5,
                                      1.0,   2.5,    5.0,   10.0, 25.0,  50.0, 100.0, 250.0};

  struct Histogram {
    std::array<uint64_t, kBounds.size()> within = {};
    uint64_t count = 0;
    double sum = 0;
  };

  mutable std::mutex mutex_;
  std::map<Counter, std::map<std::string, double>> counters_;
  std::map<Timing, Histogram> timings_;
};

}  // namespace tokenmill::server
