#include "server/metrics.h"

#include "base/format.h"

namespace tokenmill::server {
namespace {

struct CounterRow {
  Counter counter;
  const char* name;
  const char* help;
  bool has_labels = false;
};

struct TimingRow {
  Timing timing;
  const char* name;
  const char* help;
};

constexpr CounterRow kCounters[] = {
    {Counter::kRequests, "requests_total", "HTTP requests that have ended.", true},
    {Counter::kReplies, "replies_total", "Replies of the language model that have ended.", true},
    {Counter::kPromptTokens, "prompt_tokens_total", "Tokens in the prompts of replies."},
    {Counter::kCachedTokens, "cached_tokens_total", "Prompt tokens that were found in the cache."},
    {Counter::kGeneratedTokens, "generated_tokens_total", "Tokens in replies."},
    {Counter::kAudio, "audio_seconds_total", "Audio that has been transcribed."},
};

constexpr TimingRow kTimings[] = {
    {Timing::kQueue, "queue_seconds", "The wait for a place."},
    {Timing::kFirstToken, "first_token_seconds",
     "The time to a reply's first token, with that wait."},
    {Timing::kNextToken, "next_token_seconds", "A reply's mean time for each later token."},
    {Timing::kRequest, "request_seconds", "The whole time of a POST that succeeded."},
};

std::string heading(const char* name, const char* type, const char* help) {
  return formatted("# HELP tokenmill_{0} {2}\n# TYPE tokenmill_{0} {1}\n", name, type, help);
}

std::string gauge(const char* name, const char* help, size_t value) {
  return heading(name, "gauge", help) + formatted("tokenmill_{} {}\n", name, value);
}

}  // namespace

void Metrics::add(Counter counter, double amount, const std::string& labels) {
  const std::lock_guard lock(mutex_);
  counters_[counter][labels] += amount;
}

void Metrics::observe(Timing timing, double seconds) {
  const std::lock_guard lock(mutex_);
  Histogram& histogram = timings_[timing];
  for (size_t i = 0; i < kBounds.size(); ++i) histogram.within[i] += seconds <= kBounds[i];
  ++histogram.count;
  histogram.sum += seconds;
}

std::string Metrics::text(Queue::Load load) const {
  std::unique_lock lock(mutex_);
  auto counters = counters_;
  auto timings = timings_;
  lock.unlock();

  std::string text = gauge("running", "Replies and transcriptions under way.", load.running) +
                     gauge("waiting", "Requests in the queue.", load.waiting);
  for (const auto& [counter, name, help, has_labels] : kCounters) {
    text += heading(name, "counter", help);
    if (!has_labels) counters[counter].emplace("", 0);
    for (const auto& [labels, value] : counters[counter]) {
      text += formatted("tokenmill_{}{} {}\n", name, has_labels ? '{' + labels + '}' : "", value);
    }
  }
  for (const auto& [timing, name, help] : kTimings) {
    const auto& [within, count, sum] = timings[timing];
    text += heading(name, "histogram", help);
    for (size_t i = 0; i < kBounds.size(); ++i) {
      text += formatted("tokenmill_{}_bucket{{le=\"{}\"}} {}\n", name, kBounds[i], within[i]);
    }
    text += formatted(
        "tokenmill_{0}_bucket{{le=\"+Inf\"}} {1}\ntokenmill_{0}_sum {2}\ntokenmill_{0}_count {1}\n",
        name, count, sum);
  }
  return text;
}

}  // namespace tokenmill::server
