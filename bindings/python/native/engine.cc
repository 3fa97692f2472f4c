// The engine checks that it is used from its own thread, so its handles need no lock.

#include "handles.h"

namespace tokenmill::python {
namespace {

using Engine = Shared<OgaEngine>;
using Request = Shared<OgaRequest>;
using TurnOptions = Exclusive<OgaTurnOptions>;
using EventBuffer = Shared<OgaEngineEventBuffer>;

// The flags, the request's address, the turn, the token, the finish reason, the stop string's
// index, the error code, and the three counts of the usage.
using Event = std::tuple<uint32_t, uintptr_t, uint64_t, int32_t, uint32_t, std::optional<int32_t>,
                         uint32_t, uint64_t, uint64_t, uint64_t>;

uintptr_t address_of(const OgaRequest& request) { return reinterpret_cast<uintptr_t>(&request); }

std::vector<Event> run(Engine& engine, EventBuffer& buffer) {
  std::vector<Event> events(engine.run([&](OgaEngine& own) { return own.Run(*buffer.handle); }));
  for (size_t index = 0; index < events.size(); ++index) {
    const OgaEngineEvent& event = *buffer.handle->Get(index);
    const auto request = event.Request();
    const OgaTurnUsage& usage = event.Usage();
    events[index] = {event.Flags(),           request ? address_of(*request) : 0,
                     event.TurnId(),          event.Token(),
                     event.FinishReason(),    event.MatchedStopStringIndex(),
                     event.ErrorCode(),       usage.PromptTokens(),
                     usage.GeneratedTokens(), usage.CachedPromptTokens()};
  }
  return events;
}

uint64_t begin_turn(Request& self, const Tokens& tokens, TurnOptions* options) {
  return self.run([&](OgaRequest& request) {
    if (options == nullptr) return request.BeginTurn(tokens.data(), tokens.size());
    return options->locked(
        [&](OgaTurnOptions& own) { return request.BeginTurn(tokens.data(), tokens.size(), &own); });
  });
}

void bind_turn_options(nb::module_& module) {
  nb::class_<TurnOptions>(module, "TurnOptions")
      .def("set_max_generated_tokens", method<TurnOptions>(&OgaTurnOptions::SetMaxGeneratedTokens))
      .def("set_min_generated_tokens", method<TurnOptions>(&OgaTurnOptions::SetMinGeneratedTokens))
      .def("set_do_sample", method<TurnOptions>(&OgaTurnOptions::SetDoSample))
      .def("set_temperature", method<TurnOptions>(&OgaTurnOptions::SetTemperature))
      .def("set_top_k", method<TurnOptions>(&OgaTurnOptions::SetTopK))
      .def("set_top_p", method<TurnOptions>(&OgaTurnOptions::SetTopP))
      .def("set_repetition_penalty", method<TurnOptions>(&OgaTurnOptions::SetRepetitionPenalty))
      .def("set_no_repeat_ngram_size", method<TurnOptions>(&OgaTurnOptions::SetNoRepeatNgramSize))
      .def("set_seed", method<TurnOptions>(&OgaTurnOptions::SetSeed))
      .def("clear_seed", method<TurnOptions>(&OgaTurnOptions::ClearSeed))
      .def("set_guidance", method<TurnOptions>(&OgaTurnOptions::SetGuidance))
      .def("clear_guidance", method<TurnOptions>(&OgaTurnOptions::ClearGuidance))
      .def("reset", method<TurnOptions>(&OgaTurnOptions::Reset))
      .def("set_stop_strings", [](TurnOptions& self, const std::vector<std::string>& stops) {
        const auto strings = Oga::detail::Strings(pointers_to(stops));
        self.run([&](OgaTurnOptions& options) { options.SetStopStrings(*strings); });
      });
}

}  // namespace

void bind_engine(nb::module_& module) {
  bind_turn_options(module);
  nb::class_<Request>(module, "Request")
      .def("address", [](Request& self) { return address_of(*self.handle); })
      .def("create_turn_options",
           [](Request& self) { return new TurnOptions{self.handle->CreateTurnOptions()}; })
      .def("begin_turn", begin_turn, nb::arg("tokens"), nb::arg("options").none())
      .def("cancel_turn", method<Request>(&OgaRequest::CancelTurn))
      .def("rewind_to_start_of_turn", method<Request>(&OgaRequest::RewindToStartOfTurn))
      .def("close", method<Request>(&OgaRequest::Close))
      .def("set_draft_tokens", [](Request& self, const Tokens& tokens) {
        const auto rows = OgaSequences::Create();
        rows->Append(tokens.data(), tokens.size());
        self.handle->SetDraftTokens(*rows);
      });

  nb::class_<EventBuffer>(module, "EngineEventBuffer")
      .def("__init__", [](EventBuffer* self, Engine& engine, size_t capacity) {
        new (self) EventBuffer{engine.handle->CreateEventBuffer(capacity)};
      });

  nb::class_<Engine>(module, "Engine")
      .def("__init__",
           [](Engine* self, Model& model) { new (self) Engine{OgaEngine::Create(*model.handle)}; })
      .def("create_request",
           [](Engine& self, uint64_t max_session_tokens) {
             const auto options = OgaRequestOptions::Create();
             options->SetMaxSessionTokens(max_session_tokens);
             return Request{self.handle->CreateRequest(options.get())};
           })
      .def("run", run)
      .def("has_pending_requests", [](Engine& self) { return self.handle->HasPendingRequests(); })
      .def("max_draft_tokens", method<Engine>(&OgaEngine::MaxDraftTokensPerProposal))
      .def("speculative_stats",
           [](Engine& self) { return Stats{self.handle->GetSpeculativeStats()}; })
      .def("capabilities", [](Engine& self) {
        const auto all = self.handle->GetCapabilities();
        return std::tuple(all->ConfiguredMaxBatchSize(), all->MaxScheduledTokens(),
                          all->MaxRequestLength());
      });
}

}  // namespace tokenmill::python
