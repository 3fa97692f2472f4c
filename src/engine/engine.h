#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <unordered_set>
#include <vector>

#include "engine/conversation.h"
#include "engine/roster.h"

namespace tokenmill {

class Engine;

// A conversation on an engine. ort_genai_c.h describes each call.
class Request : public std::enable_shared_from_this<Request> {
 public:
  uint64_t begin_turn(std::span<const int32_t> tokens, const TurnOptions& options);
  bool cancel_turn(uint64_t turn_id);
  void rewind_to_start_of_turn(uint64_t turn_id);
  void close();
  // Its handle has gone, so the engine's next call closes it. Any thread may say so.
  void abandon() noexcept;
  // Fails unless it is open, and this is its engine's thread.
  void check_usable() const;

  // What the caller knows it by, until it is abandoned.
  std::atomic<void*> handle = nullptr;

 private:
  friend class Engine;

  struct Abandoned {
    std::mutex mutex;
    Roster<Request> requests;
  };

  void check_between_turns() const;
  void detach() noexcept;

  Engine* engine_ = nullptr;  // both are null once it is closed
  std::unique_ptr<Conversation> conversation_;
  std::shared_ptr<Abandoned> abandoned_;  // the engine's, which this may outlive
  Roster<Request>::Place in_line_{this};
  Roster<Request>::Place in_resting_{this};
  Roster<Request>::Place in_abandoned_{this};
};

// GenAI's Engine: many requests, whose turns advance together, a step for each call of `run`.
class Engine {
 public:
  struct Event : TurnEvent {
    std::shared_ptr<Request> request;
  };

  explicit Engine(std::shared_ptr<const Model> model);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  std::shared_ptr<Request> create_request(uint64_t max_session_tokens, void* handle);
  bool has_pending_requests();
  // Delivers up to `capacity` events: those that were held over, or else those of a step. If that
  // fails, they are held over.
  void run(size_t capacity, const std::function<void(std::span<const Event>)>& deliver);

  size_t max_batch_size() const { return model_->config().engine.max_batch_size; }
  size_t max_step_tokens() const;
  size_t max_request_length() const { return Conversation::most_tokens(*model_); }
  void check_thread() const;

 private:
  friend class Request;

  void step();
  void report(Request& request, const TurnEvent& event) noexcept;
  Sequence* take_resting() noexcept;
  void close_abandoned();

  std::shared_ptr<const Model> model_;
  std::thread::id thread_ = std::this_thread::get_id();
  std::shared_ptr<Request::Abandoned> abandoned_ = std::make_shared<Request::Abandoned>();
  std::unordered_set<std::shared_ptr<Request>> requests_;
  Roster<Request> line_;       // those with a turn under way, in the order that it began
  Roster<Request> resting_;    // those that may hold KV and do not run, in the order that they ran
  std::vector<Event> events_;  // with room for a token and an end of each turn under way
};

}  // namespace tokenmill
