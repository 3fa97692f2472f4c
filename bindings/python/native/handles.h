// What the Python objects of tokenmill._core hold.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <tokenmill.h>

#include <algorithm>

#include "threads.h"

namespace tokenmill::python {

namespace nb = nanobind;

using Config = Exclusive<OgaConfig>;
using Params = Exclusive<OgaGeneratorParams>;
using Generator = Exclusive<OgaGenerator>;
using Adapters = Exclusive<OgaAdapters>;
using Chat = Exclusive<Tokenmill::Chat>;
using Stream = Exclusive<OgaTokenizerStream>;

// A handle that threads may use at once.
template <class Handle>
struct Shared {
  auto run(const auto& call) {
    return without_gil([&] { return call(*handle); });
  }

  std::unique_ptr<Handle> handle;
};

using Model = Shared<OgaModel>;
using Tokenizer = Shared<OgaTokenizer>;
using Tensor = Shared<OgaTensor>;
using Stats = Shared<OgaSpeculativeStats>;
using NamedTensors = Shared<OgaNamedTensors>;
using Images = Shared<OgaImages>;
using Audios = Shared<OgaAudios>;
using Processor = Shared<OgaMultiModalProcessor>;

using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Tokens = nb::ndarray<const int32_t, nb::c_contig, nb::device::cpu>;

// A member of a C++ wrapper class, as a method of what holds one.
template <class Holder, class Handle, class Result, class... Args>
auto method(Result (Handle::*member)(Args...)) {
  return [member](Holder& self, Args... args) {
    return self.run([&](Handle& handle) { return (handle.*member)(args...); });
  };
}

template <class Holder, class Handle, class Result, class... Args>
auto method(Result (Handle::*member)(Args...) const) {
  return [member](Holder& self, Args... args) {
    return self.run([&](Handle& handle) { return (handle.*member)(args...); });
  };
}

// A constructor from one other object, whose handle goes to `Handle::Create`.
template <class Holder, class Source>
void create_from(Holder* self, Source& source) {
  using Handle = decltype(Holder::handle)::element_type;
  new (self) Holder{source.run([](const auto& handle) { return Handle::Create(handle); })};
}

inline nb::bytearray copy_of(std::span<const int32_t> tokens) {
  return nb::bytearray(tokens.data(), tokens.size_bytes());
}

inline std::vector<const char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers(strings.size());
  std::ranges::transform(strings, pointers.begin(), &std::string::c_str);
  return pointers;
}

void bind_media(nb::module_& module);
void bind_generator(nb::module_& module);
void bind_engine(nb::module_& module);
void bind_chat(nb::module_& module);
void bind_transcriber(nb::module_& module);

}  // namespace tokenmill::python
