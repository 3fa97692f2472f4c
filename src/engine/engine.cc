#include "engine/engine.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/out_of_memory.h"

namespace tokenmill {

void Request::check_usable() const {
  if (engine_ == nullptr) fail("the request is closed, or its engine is destroyed");
  engine_->check_thread();
}

void Request::check_between_turns() const {
  check_usable();
  if (const uint64_t turn = conversation_->running_turn()) {
    fail("turn {} of the request is still in progress", turn);
  }
  if (std::ranges::count(engine_->events_, shared_from_this(), &Engine::Event::request) > 0) {
    fail("the request has undelivered events: run the engine first");
  }
}

uint64_t Request::begin_turn(std::span<const int32_t> tokens, const TurnOptions& options) {
  check_between_turns();
  // A step or a cancellation cannot be taken back, so reporting one must not fail.
  reserve_more(engine_->events_, 2 * (engine_->line_.size() + 1));
  reserve_more(engine_->line_, 1);
  const uint64_t id = conversation_->begin_turn(tokens, options);
  engine_->line_.push_back(this);
  return id;
}

bool Request::cancel_turn(uint64_t turn_id) {
  check_usable();
  if (turn_id == 0 || turn_id != conversation_->running_turn()) return false;
  engine_->report(*this, conversation_->finish(FinishReason::kCancelled));
  return true;
}

void Request::rewind_to_start_of_turn(uint64_t turn_id) {
  check_between_turns();
  conversation_->rewind_to_start_of(turn_id);
}

void Request::close() {
  if (engine_ == nullptr) return;
  engine_->check_thread();
  const std::shared_ptr<Request> held = shared_from_this();
  conversation_.reset();
  std::exchange(engine_, nullptr)->forget_closed();
}

void Request::abandon() noexcept {
  handle = nullptr;
  *any_abandoned_ = true;
}

Engine::Engine(std::shared_ptr<const Model> model) : model_(std::move(model)) {
  if (model_->config().type == "whisper") fail("a Whisper model takes speech, and an engine text");
}

Engine::~Engine() {
  for (const std::shared_ptr<Request>& request : requests_) {
    request->engine_ = nullptr;
    request->conversation_.reset();
  }
}

void Engine::check_thread() const {
  if (std::this_thread::get_id() == thread_) return;
  fail("an engine and its requests must be used from the thread that created the engine");
}

size_t Engine::max_step_tokens() const {
  const size_t most = model_->scheduler().limits().max_step_tokens;
  const size_t chosen = model_->config().engine.max_scheduled_tokens;
  return chosen > 0 ? std::min(chosen, most) : most;
}

std::shared_ptr<Request> Engine::create_request(uint64_t max_session_tokens, void* handle) {
  close_abandoned();
  auto request = std::make_shared<Request>();
  request->conversation_ = std::make_unique<Conversation>(model_, max_session_tokens);
  request->engine_ = this;
  request->any_abandoned_ = any_abandoned_;
  request->handle = handle;
  return requests_.emplace_back(std::move(request));
}

bool Engine::has_pending_requests() {
  close_abandoned();
  return !line_.empty() || !events_.empty();
}

void Engine::run(size_t capacity, const std::function<void(std::span<const Event>)>& deliver) {
  close_abandoned();
  if (events_.empty() && !line_.empty() && capacity > 0) step();
  const auto end = events_.begin() + static_cast<ptrdiff_t>(std::min(capacity, events_.size()));
  deliver({events_.begin(), end});
  events_.erase(events_.begin(), end);
}

void Engine::step() {
  const auto count = static_cast<ptrdiff_t>(std::min(line_.size(), max_batch_size()));
  const std::vector<Request*> running(line_.begin(), line_.begin() + count);
  std::vector<Scheduler::Request> needs(running.size());
  std::ranges::transform(running, needs.begin(),
                         [](Request* request) { return request->conversation_->next_request(); });
  std::vector<Sequence*> resting;
  for (const std::shared_ptr<Request>& request : requests_) {
    Sequence& sequence = request->conversation_->sequence();
    const bool has_kv = sequence.due_tokens() < sequence.tokens().size();
    if (has_kv && std::ranges::count(running, request.get()) == 0) resting.push_back(&sequence);
  }
  const int32_t chunk_size = model_->config().search.chunk_size;
  const std::vector<std::exception_ptr> failures = model_->scheduler().step(
      needs, resting, chunk_size > 0 ? chunk_size : SIZE_MAX, max_step_tokens());

  for (size_t index = 0; index < running.size(); ++index) {
    Conversation& conversation = *running[index]->conversation_;
    std::optional<TurnEvent> event;
    try {
      if (failures[index]) std::rethrow_exception(failures[index]);
      event = conversation.advance();
    } catch (const std::exception& error) {
      // An event has no place for the message.
      if_memory_allows([&] {
        log::warning(formatted("turn {} failed: {}", conversation.running_turn(), error.what()));
      });
      event = conversation.finish(FinishReason::kFailed);
    }
    if (event) report(*running[index], *event);
  }
}

void Engine::report(Request& request, const TurnEvent& event) noexcept {
  if (event.finish_reason != FinishReason::kNone) line_.erase(std::ranges::find(line_, &request));
  events_.push_back({event, request.shared_from_this()});
}

void Engine::forget_closed() {
  const auto is_closed = [](const auto& request) { return request->engine_ == nullptr; };
  std::erase_if(line_, is_closed);
  std::erase_if(events_, [&](const Event& event) { return is_closed(event.request); });
  std::erase_if(requests_, is_closed);
}

void Engine::close_abandoned() {
  check_thread();
  if (!any_abandoned_->exchange(false)) return;
  for (const std::shared_ptr<Request>& request : requests_) {
    if (request->handle != nullptr) continue;
    request->engine_ = nullptr;
    request->conversation_.reset();
  }
  forget_closed();
}

}  // namespace tokenmill
