// Images, audio, and the processor that turns them into tensors.

#include <nanobind/stl/variant.h>

#include "handles.h"

namespace tokenmill::python {
namespace {

template <class Holder>
void bind_files(nb::module_& module, const char* name) {
  using Handle = decltype(Holder::handle)::element_type;
  nb::class_<Holder>(module, name)
      .def_static("open",
                  [](const std::vector<nb::bytes>& paths) {
                    std::vector<const char*> names(paths.size());
                    std::ranges::transform(paths, names.begin(), &nb::bytes::c_str);
                    return Holder{without_gil([&] { return Handle::Load(names); })};
                  })
      .def_static("open_bytes", [](const std::vector<Array>& files) {
        std::vector<const void*> buffers(files.size());
        std::vector<size_t> sizes(files.size());
        std::ranges::transform(files, buffers.begin(), [](auto& file) { return file.data(); });
        std::ranges::transform(files, sizes.begin(), &Array::nbytes);
        return Holder{
            without_gil([&] { return Handle::Load(buffers.data(), sizes.data(), files.size()); })};
      });
}

using Prompts = std::variant<std::string, std::vector<std::string>>;

NamedTensors process(Processor& self, const Prompts& prompts, Images* images, Audios* audios) {
  const OgaImages* pictures = images ? images->handle.get() : nullptr;
  const OgaAudios* sounds = audios ? audios->handle.get() : nullptr;
  return {self.run([&](const OgaMultiModalProcessor& processor) {
    if (const auto* one = std::get_if<std::string>(&prompts)) {
      return processor.ProcessImagesAndAudios(one->c_str(), pictures, sounds);
    }
    return processor.ProcessImagesAndAudios(pointers_to(std::get<1>(prompts)), pictures, sounds);
  })};
}

}  // namespace

void bind_media(nb::module_& module) {
  bind_files<Images>(module, "Images");
  bind_files<Audios>(module, "Audios");

  nb::class_<Processor>(module, "MultiModalProcessor")
      .def("__init__", create_from<Processor, Model>)
      .def("process", process, nb::arg("prompts"), nb::arg("images").none(),
           nb::arg("audios").none())
      .def("decode", [](Processor& self, const Tokens& tokens) {
        return std::string(self.handle->Decode(tokens.data(), tokens.size()));
      });
}

}  // namespace tokenmill::python
