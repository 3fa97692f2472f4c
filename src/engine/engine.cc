#include "engine/engine.h"

#include <algorithm>
#include <ranges>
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
  reserve_more(engine_->events_, 2 * (engine_->line_.items().size() + 1));
  const uint64_t id = conversation_->begin_turn(tokens, options);
  engine_->line_.join(in_line_);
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
  engine_->requests_.erase(held);
  std::erase_if(engine_->events_, [&](const auto& event) { return event.request == held; });
  detach();
}

void Request::detach() noexcept {
  engine_->line_.leave(in_line_);
  engine_->resting_.leave(in_resting_);
  conversation_.reset();
  const std::scoped_lock lock(abandoned_->mutex);
  abandoned_->requests.leave(in_abandoned_);
  engine_ = nullptr;
}

void Request::abandon() noexcept {
  handle = nullptr;
  const std::scoped_lock lock(abandoned_->mutex);
  if (engine_ != nullptr) abandoned_->requests.join(in_abandoned_);
}

Engine::Engine(std::shared_ptr<const Model> model) : model_(std::move(model)) {
  if (model_->config().type == "whisper") fail("a Whisper model takes speech, and an engine text");
}

Engine::~Engine() {
  for (const std::shared_ptr<Request>& request : requests_) request->detach();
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
  request->abandoned_ = abandoned_;
  request->handle = handle;
  requests_.insert(request);
  return request;
}

bool Engine::has_pending_requests() {
  close_abandoned();
  return !line_.items().empty() || !events_.empty();
}

void Engine::run(size_t capacity, const std::function<void(std::span<const Event>)>& deliver) {
  close_abandoned();
  if (events_.empty() && !line_.items().empty() && capacity > 0) step();
  const auto end = events_.begin() + static_cast<ptrdiff_t>(std::min(capacity, events_.size()));
  deliver({events_.begin(), end});
  events_.erase(events_.begin(), end);
}

void Engine::step() {
  std::vector<Request*> running;
  std::vector<Scheduler::Request> needs;
  for (Request* request : line_.items() | std::views::take(max_batch_size())) {
    running.push_back(request);
    needs.push_back(request->conversation_->next_request());
    resting_.leave(request->in_resting_);
  }
  const int32_t chunk_size = model_->config().search.chunk_size;
  const std::vector<std::exception_ptr> failures = model_->scheduler().step(
      needs, [this] { return take_resting(); }, chunk_size > 0 ? chunk_size : SIZE_MAX,
      max_step_tokens());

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
  if (event.finish_reason != FinishReason::kNone) {
    line_.leave(request.in_line_);
    resting_.join(request.in_resting_);
  }
  events_.push_back({event, request.shared_from_this()});
}

Sequence* Engine::take_resting() noexcept {
  if (resting_.items().empty()) return nullptr;
  Request& request = *resting_.items().front();
  resting_.leave(request.in_resting_);
  return &request.conversation_->sequence();
}

void Engine::close_abandoned() {
  check_thread();
  const auto first_abandoned = [this]() -> Request* {
    const std::scoped_lock lock(abandoned_->mutex);
    const auto& requests = abandoned_->requests.items();
    return requests.empty() ? nullptr : requests.front();
  };
  while (Request* request = first_abandoned()) request->close();
}

}  // namespace tokenmill
