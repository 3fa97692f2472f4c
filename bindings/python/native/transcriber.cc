#include <optional>
#include <string>
#include <tuple>

#include "handles.h"

namespace tokenmill::python {
namespace {

using Transcriber = Shared<Tokenmill::Transcriber>;
using Transcription = Exclusive<Tokenmill::Transcription>;
using Segment = std::tuple<double, double, std::string>;

// A window of sound takes far longer than the thread does.
std::optional<Segment> next_segment(Transcription& self) {
  std::optional<Tokenmill::Segment> next;
  run_interruptibly([&] { next = self.locked(std::mem_fn(&Tokenmill::Transcription::Next)); },
                    [&] { self.handle->Cancel(); });
  if (!next) return std::nullopt;
  return Segment(next->start, next->end, next->text);
}

Transcription* begin(Transcriber& self, const auto& call) {
  return new Transcription{std::make_unique<Tokenmill::Transcription>(self.run(call))};
}

}  // namespace

void bind_transcriber(nb::module_& module) {
  nb::class_<Transcription>(module, "Transcription")
      .def("next", next_segment)
      .def("cancel", [](Transcription& self) { self.handle->Cancel(); })
      .def("language", [](Transcription& self) { return self.handle->GetLanguage(); })
      .def("position", [](Transcription& self) { return self.handle->GetPosition(); })
      .def("duration", [](Transcription& self) { return self.handle->GetDuration(); });

  nb::class_<Transcriber>(module, "Transcriber")
      .def("__init__",
           [](Transcriber* self, Model& model) {
             new (self) Transcriber{model.run([](OgaModel& handle) {
               return std::make_unique<Tokenmill::Transcriber>(handle);
             })};
           })
      .def("transcribe_file",
           [](Transcriber& self, const nb::bytes& path, const std::string& options) {
             const std::string name = path.c_str();
             return begin(self, [&](auto& handle) { return handle.TranscribeFile(name, options); });
           })
      .def("transcribe_bytes",
           [](Transcriber& self, const Array& file, const std::string& options) {
             return begin(self, [&](auto& handle) {
               return handle.TranscribeBytes(file.data(), file.nbytes(), options);
             });
           });
}

}  // namespace tokenmill::python
