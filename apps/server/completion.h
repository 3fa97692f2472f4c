#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <vector>

#include "base/stopwatch.h"
#include "common/reply_usage.h"
#include "server/choice.h"
#include "server/job.h"
#include "server/language_model.h"
#include "server/metrics.h"

namespace tokenmill::server {

// The work on one order: a chat on a thread for each choice, which the model batches with all
// others.
class Completion {
 public:
  // Waits for its turn, and starts.
  Completion(const LanguageModel& model, Order order, Queue& queue, Metrics& metrics,
             IsAbandoned is_abandoned);

  // Call one of these, as the order says.
  Json whole();
  void stream(const Send& send);

 private:
  void write_choice(size_t index, const std::stop_token& stop);
  void count(const ReplyUsage& usage, const std::string& reason);
  Json with_choices(Json choices) const;
  Json with_usage(Json response) const;

  Stopwatch stopwatch_;
  Order order_;
  Metrics& metrics_;
  Json heading_;
  std::vector<Tokenmill::Chat> chats_;
  std::vector<Choice> choices_;
  std::vector<ReplyUsage> usages_;
  Job job_;  // last, so that its tasks end before what they use
};

// A server-sent event.
std::string event_of(const Json& data);

}  // namespace tokenmill::server
