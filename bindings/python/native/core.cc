// tokenmill._core: the C ABI, nearly one to one. The package's Python files make it idiomatic.

#include <algorithm>
#include <atomic>
#include <cstring>

#include "handles.h"

namespace tokenmill::python {
namespace {

struct ElementType {
  OgaElementType library;
  nb::dlpack::dtype numpy;
};

constexpr ElementType kElementTypes[] = {
    {OgaElementType_bool, nb::dtype<bool>()},
    {OgaElementType_int8, nb::dtype<int8_t>()},
    {OgaElementType_uint8, nb::dtype<uint8_t>()},
    {OgaElementType_int16, nb::dtype<int16_t>()},
    {OgaElementType_uint16, nb::dtype<uint16_t>()},
    {OgaElementType_int32, nb::dtype<int32_t>()},
    {OgaElementType_uint32, nb::dtype<uint32_t>()},
    {OgaElementType_int64, nb::dtype<int64_t>()},
    {OgaElementType_uint64, nb::dtype<uint64_t>()},
    {OgaElementType_float16, {static_cast<uint8_t>(nb::dlpack::dtype_code::Float), 16, 1}},
    {OgaElementType_float32, nb::dtype<float>()},
    {OgaElementType_float64, nb::dtype<double>()},
    {OgaElementType_bfloat16, nb::dtype<uint16_t>()},  // NumPy lacks it, so its bits go out
};

const ElementType& find_element_type(auto ElementType::* side, auto type) {
  for (const ElementType& entry : kElementTypes) {
    if (entry.*side == type) return entry;
  }
  throw std::runtime_error("the tensor's elements are not booleans, integers or floats");
}

// With null `data`, the tensor has memory of its own.
Tensor tensor_like(const Array& array, const void* data) {
  const OgaElementType type = find_element_type(&ElementType::numpy, array.dtype()).library;
  return {OgaTensor::Create(const_cast<void*>(data), array.shape_ptr(), array.ndim(), type)};
}

std::vector<std::string> texts_of(const OgaStringArray& array) {
  std::vector<std::string> texts(array.Count());
  for (size_t index = 0; index < texts.size(); ++index) texts[index] = array.Get(index);
  return texts;
}

void bind_tensors(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def_static("copy_of",
                  [](const Array& array) {
                    Tensor tensor = tensor_like(array, nullptr);
                    std::copy_n(static_cast<const char*>(array.data()), array.nbytes(),
                                static_cast<char*>(tensor.handle->Data()));
                    return tensor;
                  })
      .def_static(
          "borrowing", [](const Array& array) { return tensor_like(array, array.data()); },
          nb::arg("array").noconvert(), nb::keep_alive<0, 1>())
      .def("is_bfloat16", [](Tensor& t) { return t.handle->Type() == OgaElementType_bfloat16; })
      .def("data", [](Tensor& self) { return nb::object(nb::capsule(self.handle->Data())); })
      .def("view", [](Tensor& self) {
        const std::vector<int64_t> sizes = self.handle->Shape();
        const std::vector<size_t> shape(sizes.begin(), sizes.end());
        const auto type = find_element_type(&ElementType::library, self.handle->Type()).numpy;
        return nb::ndarray<nb::numpy>(self.handle->Data(), shape.size(), shape.data(),
                                      nb::find(self), nullptr, type);
      });

  nb::class_<NamedTensors>(module, "NamedTensors")
      .def("__init__", [](NamedTensors* t) { new (t) NamedTensors{OgaNamedTensors::Create()}; })
      .def("names", [](NamedTensors& self) { return texts_of(*self.handle->GetNames()); })
      .def("get",
           [](NamedTensors& self, const char* name) { return Tensor{self.handle->Get(name)}; })
      .def("set", [](NamedTensors& self, const char* name, Tensor& tensor) {
        self.handle->Set(name, *tensor.handle);
      });
}

// One thread loads a model, and another reads this.
struct Progress {
  std::atomic<double> share = 0;
};

void create_model(Model* self, Config& source, Progress* progress) {
  new (self) Model{source.run([&](const OgaConfig& config) {
    if (progress == nullptr) return OgaModel::Create(config);
    return Tokenmill::CreateModel(config, [&](double share) { progress->share = share; });
  })};
}

void bind_model(nb::module_& module) {
  nb::class_<Config>(module, "Config")
      .def("__init__",
           [](Config* self, const nb::bytes& path) {
             const char* folder = path.c_str();
             new (self) Config{without_gil([&] { return OgaConfig::Create(folder); })};
           })
      .def("overlay", method<Config>(&OgaConfig::Overlay))
      .def("clear_providers", method<Config>(&OgaConfig::ClearProviders))
      .def("append_provider", method<Config>(&OgaConfig::AppendProvider))
      .def("set_provider_option", method<Config>(&OgaConfig::SetProviderOption))
      .def("set_device_type",
           method<Config>(&OgaConfig::SetDecoderProviderOptionsHardwareDeviceType))
      .def("set_device_id", method<Config>(&OgaConfig::SetDecoderProviderOptionsHardwareDeviceId))
      .def("set_vendor_id", method<Config>(&OgaConfig::SetDecoderProviderOptionsHardwareVendorId))
      .def("clear_device_type",
           method<Config>(&OgaConfig::ClearDecoderProviderOptionsHardwareDeviceType))
      .def("clear_device_id",
           method<Config>(&OgaConfig::ClearDecoderProviderOptionsHardwareDeviceId))
      .def("clear_vendor_id",
           method<Config>(&OgaConfig::ClearDecoderProviderOptionsHardwareVendorId))
      .def("remove_model_data", method<Config>(&OgaConfig::RemoveModelData))
      .def("add_model_data", [](Config& self, const char* name, const Array& data) {
        self.run([&](OgaConfig& config) { config.AddModelData(name, data.data(), data.nbytes()); });
      });

  nb::class_<Progress>(module, "Progress").def(nb::init<>()).def("share", [](Progress& self) {
    return self.share.load();
  });

  nb::class_<Model>(module, "Model")
      .def("__init__", create_model, nb::arg("config"), nb::arg("progress").none())
      .def("type", [](Model& self) { return std::string(self.handle->GetType()); })
      .def("device_type", [](Model& self) { return std::string(self.handle->GetDeviceType()); });

  nb::class_<Adapters>(module, "Adapters")
      .def("__init__", create_from<Adapters, Model>)
      .def("unload", method<Adapters>(&OgaAdapters::UnloadAdapter))
      .def("load", [](Adapters& self, const nb::bytes& path, const char* name) {
        const char* file = path.c_str();
        self.run([&](OgaAdapters& adapters) { adapters.LoadAdapter(file, name); });
      });
}

void bind_tokenizer(nb::module_& module) {
  nb::class_<Tokenizer>(module, "Tokenizer")
      .def("__init__", create_from<Tokenizer, Model>)
      .def("__init__", create_from<Tokenizer, Config>)
      .def("to_token_id", method<Tokenizer>(&OgaTokenizer::ToTokenId))
      .def("bos_token_id", method<Tokenizer>(&OgaTokenizer::GetBosTokenId))
      .def("pad_token_id", method<Tokenizer>(&OgaTokenizer::GetPadTokenId))
      .def("bot_token_id", method<Tokenizer>(&OgaTokenizer::GetBotTokenId))
      .def("eot_token_id", method<Tokenizer>(&OgaTokenizer::GetEotTokenId))
      .def("bor_token_id", method<Tokenizer>(&OgaTokenizer::GetBorTokenId))
      .def("eor_token_id", method<Tokenizer>(&OgaTokenizer::GetEorTokenId))
      .def("eos_token_ids", [](Tokenizer& self) { return copy_of(self.handle->GetEosTokenIds()); })
      .def("update_options",
           [](Tokenizer& self, const std::vector<std::string>& keys,
              const std::vector<std::string>& values) {
             self.run([&](OgaTokenizer& tokenizer) {
               tokenizer.UpdateOptions(pointers_to(keys).data(), pointers_to(values).data(),
                                       std::min(keys.size(), values.size()));
             });
           })
      .def("encode",
           [](Tokenizer& self, const char* text) {
             const auto rows = OgaSequences::Create();
             self.run([&](OgaTokenizer& tokenizer) { tokenizer.Encode(text, *rows); });
             return copy_of(rows->Get(0));
           })
      .def("encode_batch",
           [](Tokenizer& self, const std::vector<std::string>& texts) {
             return Tensor{self.run([&](OgaTokenizer& tokenizer) {
               return tokenizer.EncodeBatch(pointers_to(texts).data(), texts.size());
             })};
           })
      .def("decode",
           [](Tokenizer& self, const Tokens& tokens) {
             return std::string(self.handle->Decode(tokens.data(), tokens.size()));
           })
      .def("decode_batch",
           [](Tokenizer& self, Tensor& tokens) {
             return texts_of(*self.handle->DecodeBatch(*tokens.handle));
           })
      .def("apply_chat_template", [](Tokenizer& self, const char* text, const char* messages,
                                     const char* tools, bool add_prompt) {
        return std::string(self.run([&](OgaTokenizer& tokenizer) {
          return tokenizer.ApplyChatTemplate(text, messages, tools, add_prompt);
        }));
      });

  nb::class_<Stream>(module, "TokenizerStream")
      .def("__init__", create_from<Stream, Tokenizer>)
      .def("__init__", create_from<Stream, Processor>)
      .def("decode", [](Stream& self, int32_t token) {
        return self.run_with_gil([&](auto& stream) { return std::string(stream.Decode(token)); });
      });
}

// A message may quote a path or a file that is not UTF-8.
nb::object lenient_text(const char* text, size_t length) {
  return nb::steal(PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(length), "backslashreplace"));
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::runtime_error& error) {
    const nb::object message = lenient_text(error.what(), std::strlen(error.what()));
    if (message) PyErr_SetObject(PyExc_RuntimeError, message.ptr());
  }
}

// Owned, but never released at exit, when there is no interpreter left.
nb::handle log_callback;

void call_log_callback(const char* text, size_t length) {
  const nb::gil_scoped_acquire gil;
  const nb::object callback = nb::borrow(log_callback);
  try {
    if (!callback.is_none()) callback(lenient_text(text, length));
  } catch (nb::python_error& error) {
    error.discard_as_unraisable(callback);
  }
}

void bind_process(nb::module_& module) {
  using Callback = nb::typed<nb::callable, nb::object(nb::str)>;
  module.def("version", Tokenmill::Version)
      .def("set_telemetry_enabled", Oga::SetTelemetryEnabled)
      .def("set_current_gpu_device_id", Oga::SetCurrentGpuDeviceId)
      .def("get_current_gpu_device_id", Oga::GetCurrentGpuDeviceId)
      .def("register_provider_library",
           [](const char* name, const nb::bytes& path) {
             const char* file = path.c_str();
             without_gil([&] { Tokenmill::RegisterProviderLibrary(name, file); });
           })
      .def("unregister_provider_library",
           [](const char* name) {
             without_gil([&] { Tokenmill::UnregisterProviderLibrary(name); });
           })
      .def("set_log_bool", Oga::SetLogBool)
      .def("set_log_string",
           [](const char* name, const nb::bytes& value) {
             const char* text = value.c_str();
             without_gil([&] { Oga::SetLogString(name, text); });
           })
      .def(
          "set_log_callback",
          [](const std::optional<Callback>& callback) {
            const nb::object previous = nb::steal(log_callback);
            log_callback = (callback ? nb::object(*callback) : nb::none()).release();
            without_gil([&] { Oga::SetLogCallback(callback ? call_log_callback : nullptr); });
          },
          nb::arg("callback").none());
}

}  // namespace
}  // namespace tokenmill::python

NB_MODULE(_core, module) {
  using namespace tokenmill::python;
  nb::set_leak_warnings(false);  // Python never frees what a daemon thread holds
  nb::register_exception_translator(translate_error);
  bind_process(module);
  bind_tensors(module);
  bind_model(module);
  bind_tokenizer(module);
  bind_media(module);
  bind_generator(module);
  bind_engine(module);
  bind_chat(module);
  bind_transcriber(module);
}
