// The classes that run the model, and so can be interrupted.

#include <atomic>
#include <csignal>
#include <cstring>

#include "handles.h"

namespace tokenmill::python {
namespace {

constexpr const char* kTerminate = "terminate_session";

// For what may run a whole prompt. A call that is interrupted fails, and so changes nothing.
void interruptibly(Generator& generator, const std::function<void(OgaGenerator&)>& call) {
  bool resume = false;
  const auto terminate = [&] {
    resume = !generator.handle->IsSessionTerminated();
    generator.handle->SetRuntimeOption(kTerminate, "1");
  };
  try {
    run_interruptibly([&] { generator.locked(call); }, terminate);
  } catch (const nb::python_error&) {
    if (resume) generator.handle->SetRuntimeOption(kTerminate, "0");
    throw;
  }
}

Tensor compute_tensor(Generator& generator, const auto& get) {
  Tensor tensor;
  interruptibly(generator, [&](OgaGenerator& handle) { tensor.handle = get(handle); });
  return tensor;
}

// The member that the params of GenAI 0.5 share with today's generator.
template <class Holder>
nb::class_<Holder> class_with_inputs(nb::module_& module, const char* class_name) {
  return nb::class_<Holder>(module, class_name)
      .def("set_model_input", [](Holder& self, const char* name, Tensor& tensor) {
        self.run([&](auto& handle) { handle.SetModelInput(name, *tensor.handle); });
      });
}

template <class Holder>
void set_active_adapter(Holder& self, Adapters& adapters, const char* name) {
  self.run([&](auto& handle) {
    adapters.locked([&](OgaAdapters& loaded) { handle.SetActiveAdapter(loaded, name); });
  });
}

// A set of adapters has a lock of its own.
const OgaAdapters* handle_of(const Adapters* adapters) {
  return adapters != nullptr ? adapters->handle.get() : nullptr;
}

// A piece's kind, text, tool name, call id and logprobs.
using Piece = std::tuple<int, std::string, std::string, std::string, std::string>;

std::optional<Piece> next_piece(Tokenmill::Chat& chat) {
  const TokenmillPiece* piece = nullptr;
  OgaCheckResult(TokenmillChatNext(chat.Handle(), &piece));
  if (piece == nullptr) return std::nullopt;
  return Piece(TokenmillPieceGetKind(piece), TokenmillPieceGetText(piece),
               TokenmillPieceGetToolName(piece), TokenmillPieceGetToolCallId(piece),
               TokenmillPieceGetLogprobs(piece));
}

// While it lives, SIGINT cancels a chat's reply on the way to the handler that it had. It is for
// the main thread alone, and costs a microsecond where run_interruptibly costs two thread switches.
class CancelOnCtrlC {
 public:
  explicit CancelOnCtrlC(Tokenmill::Chat& chat) : is_outermost_(chat_ == nullptr) {
    if (!is_outermost_) return;
    chat_ = &chat;
    struct sigaction ours{};
    ours.sa_handler = cancel_and_pass_on;
    sigaction(SIGINT, nullptr, &theirs_);
    sigaction(SIGINT, &ours, nullptr);
  }
  CancelOnCtrlC(const CancelOnCtrlC&) = delete;
  CancelOnCtrlC& operator=(const CancelOnCtrlC&) = delete;
  ~CancelOnCtrlC() {
    if (!is_outermost_) return;
    sigaction(SIGINT, &theirs_, nullptr);
    chat_ = nullptr;
  }

 private:
  static void cancel_and_pass_on(int number) {
    if (Tokenmill::Chat* chat = chat_) chat->Cancel();
    sigaction(number, &theirs_, nullptr);
    std::raise(number);
  }

  static inline std::atomic<Tokenmill::Chat*> chat_ = nullptr;
  static inline struct sigaction theirs_{};
  bool is_outermost_;  // the log's callback may read another reply
};

}  // namespace

void bind_generator(nb::module_& module) {
  class_with_inputs<Params>(module, "GeneratorParams")
      .def("__init__", create_from<Params, Model>)
      .def("set_inputs",
           [](Params& self, NamedTensors& tensors) {
             self.run([&](auto& params) { params.SetInputs(*tensors.handle); });
           })
      .def("set_number", method<Params>(&OgaGeneratorParams::SetSearchOption))
      .def("set_bool", method<Params>(&OgaGeneratorParams::SetSearchOptionBool))
      .def("get_number", method<Params>(&OgaGeneratorParams::GetSearchNumber))
      .def("get_bool", method<Params>(&OgaGeneratorParams::GetSearchBool))
      .def("set_speculative_number", method<Params>(&OgaGeneratorParams::SetSpeculativeNumber))
      .def("set_speculative_bool", method<Params>(&OgaGeneratorParams::SetSpeculativeBool))
      .def("get_speculative_number", method<Params>(&OgaGeneratorParams::GetSpeculativeNumber))
      .def("get_speculative_bool", method<Params>(&OgaGeneratorParams::GetSpeculativeBool))
      .def("set_guidance", method<Params>(&OgaGeneratorParams::SetGuidance))
      .def("try_graph_capture",
           method<Params>(&OgaGeneratorParams::TryGraphCaptureWithMaxBatchSize));

  nb::class_<Stats>(module, "SpeculativeStats")
      .def("count", method<Stats>(&OgaSpeculativeStats::GetCount))
      .def("number", method<Stats>(&OgaSpeculativeStats::GetNumber))
      .def("flag", method<Stats>(&OgaSpeculativeStats::GetBool))
      .def("rounds_of", method<Stats>(&OgaSpeculativeStats::GetAcceptanceLengthCount))
      .def("histogram_size", method<Stats>(&OgaSpeculativeStats::GetAcceptanceLengthHistogramSize));

  class_with_inputs<Generator>(module, "Generator")
      .def("__init__",
           [](Generator* self, Model& model, Params& params) {
             new (self) Generator{params.run(
                 [&](auto& handle) { return OgaGenerator::Create(*model.handle, handle); })};
           })
      .def(
          "__init__",
          [](Generator* self, Model& model, Params& params, const nb::bytes& path,
             const Adapters* adapters) {
            new (self) Generator{params.run([&, name = path.c_str()](auto& handle) {
              return Tokenmill::ResumeGenerator(*model.handle, handle, name, handle_of(adapters));
            })};
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("save",
           [](Generator& self, const nb::bytes& path) {
             self.run([name = path.c_str()](auto& g) { Tokenmill::SaveGenerator(g, name); });
           })
      .def("rewind_to", method<Generator>(&OgaGenerator::RewindTo))
      .def("snapshot_state", method<Generator>(&OgaGenerator::SnapshotState))
      .def("generate_next_token", method<Generator>(&OgaGenerator::GenerateNextToken))
      .def("compute_logits", method<Generator>(&OgaGenerator::ComputeLogits))
      .def("compute_logits_interruptibly",
           [](Generator& self) { interruptibly(self, &OgaGenerator::ComputeLogits); })
      .def("append_tokens",
           [](Generator& self, const Tokens& tokens) {
             self.run([&](auto& g) { g.AppendTokens(tokens.data(), tokens.size()); });
           })
      .def("append_tokens_interruptibly",
           [](Generator& self, const Tokens& tokens) {
             interruptibly(self, [&](auto& g) { g.AppendTokens(tokens.data(), tokens.size()); });
           })
      .def("set_inputs",
           [](Generator& self, NamedTensors& tensors) {
             interruptibly(self, [&](auto& g) { g.SetInputs(*tensors.handle); });
           })
      .def("get_logits",
           [](Generator& g) { return Tensor{g.run(std::mem_fn(&OgaGenerator::GetLogits))}; })
      .def("get_speculative_stats",
           [](Generator& g) {
             return Stats{g.run(std::mem_fn(&OgaGenerator::GetSpeculativeStats))};
           })
      .def("get_input",
           [](Generator& self, const char* name) {
             return compute_tensor(self, [&](auto& g) { return g.GetInput(name); });
           })
      .def("get_output",
           [](Generator& self, const char* name) {
             return compute_tensor(self, [&](auto& g) { return g.GetOutput(name); });
           })
      .def("set_logits",
           [](Generator& self, Tensor& logits) {
             self.run([&](auto& g) { g.SetLogits(*logits.handle); });
           })
      .def("set_hidden_states",
           [](Generator& self, Tensor& states) {
             self.run([&](auto& g) { g.SetHiddenStates(*states.handle); });
           })
      .def("set_active_adapter", set_active_adapter<Generator>)
      .def("set_runtime_option",
           [](Generator& self, const char* key, const char* value) {
             // Terminating must not wait for the call that it is to end.
             if (std::strcmp(key, kTerminate) == 0)
               return self.handle->SetRuntimeOption(key, value);
             self.run([&](auto& g) { g.SetRuntimeOption(key, value); });
           })
      .def("is_terminated", [](Generator& self) { return self.handle->IsSessionTerminated(); })
      .def("is_done",
           [](Generator& g) { return g.run_with_gil(std::mem_fn(&OgaGenerator::IsDone)); })
      .def("token_count",
           [](Generator& g) { return g.run_with_gil(std::mem_fn(&OgaGenerator::TokenCount)); })
      .def("get_next_tokens",
           [](Generator& self) {
             return self.run_with_gil([](auto& g) { return copy_of(g.GetNextTokens()); });
           })
      .def("get_sequence", [](Generator& self, size_t index) {
        return self.run_with_gil([&](auto& g) { return copy_of(g.GetSequence(index)); });
      });
}

void bind_chat(nb::module_& module) {
  nb::class_<Chat>(module, "Chat")
      .def("__init__",
           [](Chat* self, Model& model, const std::string& options) {
             new (self) Chat{model.run([&](OgaModel& handle) {
               return std::make_unique<Tokenmill::Chat>(handle, options);
             })};
           })
      .def(
          "__init__",
          [](Chat* self, Model& model, const std::string& options, const nb::bytes& path,
             const Adapters* adapters) {
            new (self) Chat{model.run([&, name = path.c_str()](OgaModel& handle) {
              return std::make_unique<Tokenmill::Chat>(
                  Tokenmill::Chat::Resume(handle, name, options, handle_of(adapters)));
            })};
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("save",
           [](Chat& self, const nb::bytes& path) {
             self.run([name = path.c_str()](auto& chat) { chat.Save(name); });
           })
      .def("send",
           [](Chat& self, const std::string& text, const std::string& options) {
             self.run([&](auto& chat) { return chat.Send(text, options); });
           })
      .def("send_with_images",
           [](Chat& self, const std::string& text, Images& images, const std::string& options) {
             self.run([&](auto& chat) { return chat.Send(text, *images.handle, options); });
           })
      .def("respond",
           [](Chat& self, const std::string& options) {
             self.run([&](auto& chat) { return chat.Respond(options); });
           })
      .def("next", [](Chat& self) { return self.run(next_piece); })
      .def("next_until_ctrl_c",
           [](Chat& self) {
             const CancelOnCtrlC guard(*self.handle);
             return self.run(next_piece);
           })
      .def("next_interruptibly",
           [](Chat& self) {
             std::optional<Piece> piece;
             run_interruptibly([&] { piece = self.locked(next_piece); },
                               [&] { self.handle->Cancel(); });
             return piece;
           })
      .def("cancel", [](Chat& self) { self.handle->Cancel(); })
      .def("stop_reason",
           [](Chat& self) {
             return static_cast<int>(self.run(std::mem_fn(&Tokenmill::Chat::GetStopReason)));
           })
      .def("usage", method<Chat>(&Tokenmill::Chat::GetUsage))
      .def("add_tool_result", method<Chat>(&Tokenmill::Chat::AddToolResult))
      .def("history", method<Chat>(&Tokenmill::Chat::GetHistory))
      .def("set_history",
           [](Chat& self, const std::string& json) {
             self.run([&](auto& chat) { chat.SetHistory(json); });
           })
      .def("set_history_with_images",
           [](Chat& self, const std::string& json, Images& images) {
             self.run([&](auto& chat) { chat.SetHistory(json, *images.handle); });
           })
      .def("set_active_adapter", set_active_adapter<Chat>);
}

}  // namespace tokenmill::python
