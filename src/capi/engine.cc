#include <memory>
#include <span>
#include <vector>

#include "base/error.h"
#include "capi/boundary.h"
#include "capi/handles.h"

using namespace tokenmill;
using namespace tokenmill::capi;

struct OgaEngineCapabilities {
  size_t max_batch_size;
  size_t max_scheduled_tokens;
  uint64_t max_request_length;
};

struct OgaTurnUsage : TurnUsage {};

struct OgaEngineEvent {
  Engine::Event event;
  OgaTurnUsage usage;
};

struct OgaEngineEventBuffer {
  const OgaEngine* engine;
  size_t capacity;
  std::vector<OgaEngineEvent> events = {};
};

static_assert(static_cast<OgaFinishReason>(FinishReason::kFailed) == OgaFinishReason_Failed);

namespace {

OgaEngineEventFlags flags_of(const TurnEvent& event) {
  OgaEngineEventFlags flags = event.token ? OgaEngineEventFlag_Token : OgaEngineEventFlag_None;
  if (event.finish_reason != FinishReason::kNone) flags |= OgaEngineEventFlag_TurnFinished;
  if (event.finish_reason == FinishReason::kFailed) flags |= OgaEngineEventFlag_Failed;
  return flags;
}

OgaErrorCode error_code_of(const TurnEvent& event) {
  const bool failed = event.finish_reason == FinishReason::kFailed;
  return failed ? OgaErrorCode_EngineExecutionFailure : OgaErrorCode_None;
}

}  // namespace

OgaResult* OgaCreateEngine(OgaModel* model, OgaEngine** out) {
  return guarded({REQUIRED(model), REQUIRED(out)},
                 [&] { *out = new OgaEngine{Engine(model->model)}; });
}

void OgaDestroyEngine(OgaEngine* engine) { destroy(engine); }

OgaResult* OgaEngineCreateRequest(OgaEngine* engine, const OgaRequestOptions* options,
                                  OgaRequest** out) {
  return guarded({REQUIRED(engine), REQUIRED(out)}, [&] {
    auto handle = std::make_unique<OgaRequest>();
    handle->request =
        engine->engine.create_request(options ? options->max_session_tokens : 0, handle.get());
    *out = handle.release();
  });
}

OgaResult* OgaEngineHasPendingRequests(OgaEngine* engine, bool* out) {
  return guarded({REQUIRED(engine), REQUIRED(out)},
                 [&] { *out = engine->engine.has_pending_requests(); });
}

OgaResult* OgaEngineRun(OgaEngine* engine, OgaEngineEventBuffer* buffer) {
  return guarded({REQUIRED(engine), REQUIRED(buffer)}, [&] {
    if (buffer->engine != engine) fail("the event buffer is another engine's");
    engine->engine.run(buffer->capacity, [buffer](std::span<const Engine::Event> events) {
      buffer->events.reserve(events.size());
      buffer->events.clear();
      for (const Engine::Event& event : events) buffer->events.push_back({event, {event.usage}});
    });
  });
}

OgaResult* OgaEngineMaxDraftTokensPerProposal(const OgaEngine* engine, size_t* out) {
  return guarded({REQUIRED(engine), REQUIRED(out)}, [&] { *out = 0; });
}

OgaResult* OgaEngineGetSpeculativeStats(const OgaEngine* engine, OgaSpeculativeStats** out) {
  return guarded({REQUIRED(engine), REQUIRED(out)}, [&] { *out = new OgaSpeculativeStats{}; });
}

OgaResult* OgaEngineGetCapabilities(const OgaEngine* engine, OgaEngineCapabilities** out) {
  return guarded({REQUIRED(engine), REQUIRED(out)}, [&] {
    *out =
        new OgaEngineCapabilities{engine->engine.max_batch_size(), engine->engine.max_step_tokens(),
                                  engine->engine.max_request_length()};
  });
}

void OgaDestroyEngineCapabilities(OgaEngineCapabilities* capabilities) { delete capabilities; }

size_t OgaEngineCapabilitiesGetConfiguredMaxBatchSize(const OgaEngineCapabilities* capabilities) {
  return capabilities == nullptr ? 0 : capabilities->max_batch_size;
}

size_t OgaEngineCapabilitiesGetMaxScheduledTokens(const OgaEngineCapabilities* capabilities) {
  return capabilities == nullptr ? 0 : capabilities->max_scheduled_tokens;
}

uint64_t OgaEngineCapabilitiesGetMaxRequestLength(const OgaEngineCapabilities* capabilities) {
  return capabilities == nullptr ? 0 : capabilities->max_request_length;
}

OgaResult* OgaCreateEngineEventBuffer(OgaEngine* engine, size_t capacity,
                                      OgaEngineEventBuffer** out) {
  return guarded({REQUIRED(engine), REQUIRED(out)}, [&] {
    engine->engine.check_thread();
    *out = new OgaEngineEventBuffer{engine, capacity};
  });
}

void OgaDestroyEngineEventBuffer(OgaEngineEventBuffer* buffer) { destroy(buffer); }

size_t OgaEngineEventBufferGetCount(const OgaEngineEventBuffer* buffer) {
  return buffer == nullptr ? 0 : buffer->events.size();
}

const OgaEngineEvent* OgaEngineEventBufferGet(const OgaEngineEventBuffer* buffer, size_t index) {
  return index < OgaEngineEventBufferGetCount(buffer) ? &buffer->events[index] : nullptr;
}

OgaResult* OgaEngineEventGetFlags(const OgaEngineEvent* event, OgaEngineEventFlags* out) {
  return guarded({REQUIRED(event), REQUIRED(out)}, [&] { *out = flags_of(event->event); });
}

OgaResult* OgaEngineEventGetRequest(const OgaEngineEvent* event, const OgaRequest** out) {
  return guarded({REQUIRED(event), REQUIRED(out)}, [&] {
    *out = static_cast<const OgaRequest*>(event->event.request->handle.load());
  });
}

OgaResult* OgaEngineEventGetTurnId(const OgaEngineEvent* event, uint64_t* out) {
  return guarded({REQUIRED(event), REQUIRED(out)}, [&] { *out = event->event.turn_id; });
}

OgaResult* OgaEngineEventGetToken(const OgaEngineEvent* event, int32_t* out) {
  return guarded({REQUIRED(event), REQUIRED(out)}, [&] { *out = event->event.token.value_or(0); });
}

OgaResult* OgaEngineEventGetFinishReason(const OgaEngineEvent* event, OgaFinishReason* out) {
  return guarded({REQUIRED(event), REQUIRED(out)},
                 [&] { *out = static_cast<OgaFinishReason>(event->event.finish_reason); });
}

OgaResult* OgaEngineEventGetMatchedStopStringIndex(const OgaEngineEvent* event, int32_t* out) {
  return guarded({REQUIRED(event), REQUIRED(out)},
                 [&] { *out = static_cast<int32_t>(event->event.stop_string_index.value_or(-1)); });
}

OgaResult* OgaEngineEventGetErrorCode(const OgaEngineEvent* event, OgaErrorCode* out) {
  return guarded({REQUIRED(event), REQUIRED(out)}, [&] { *out = error_code_of(event->event); });
}

OgaResult* OgaEngineEventGetUsage(const OgaEngineEvent* event, const OgaTurnUsage** out) {
  return guarded({REQUIRED(event), REQUIRED(out)}, [&] { *out = &event->usage; });
}

OgaResult* OgaTurnUsageGetPromptTokens(const OgaTurnUsage* usage, uint64_t* out) {
  return guarded({REQUIRED(usage), REQUIRED(out)}, [&] { *out = usage->prompt_tokens; });
}

OgaResult* OgaTurnUsageGetGeneratedTokens(const OgaTurnUsage* usage, uint64_t* out) {
  return guarded({REQUIRED(usage), REQUIRED(out)}, [&] { *out = usage->generated_tokens; });
}

OgaResult* OgaTurnUsageGetCachedPromptTokens(const OgaTurnUsage* usage, uint64_t* out) {
  return guarded({REQUIRED(usage), REQUIRED(out)}, [&] { *out = usage->cached_prompt_tokens; });
}
