// C++ wrappers for ort_genai_c.h, which describes each call. Needs C++17; C++20 adds std::span.
//
// Each class completes the C handle type of its name, so `this` is the handle, and the two APIs can
// be mixed. A failure throws std::runtime_error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#if __cplusplus >= 202002L
#include <span>
#define OGA_USE_SPAN 1
#endif

#include "ort_genai_c.h"

// Only the library makes handles.
struct OgaAbstract {
  OgaAbstract() = delete;
  OgaAbstract(const OgaAbstract&) = delete;
  OgaAbstract& operator=(const OgaAbstract&) = delete;
};

struct OgaResult : OgaAbstract {
  const char* GetError() const { return OgaResultGetError(this); }

  static void operator delete(void* handle) { OgaDestroyResult(static_cast<OgaResult*>(handle)); }
};

// Destroys a result, and throws its message.
inline void OgaCheckResult(OgaResult* result) {
  if (result == nullptr) return;
  const std::unique_ptr<OgaResult> owned(result);
  throw std::runtime_error(owned->GetError());
}

namespace Oga::detail {

// What a C function writes through its last parameter.
template <class Value, class Function, class... Args>
Value Get(Function function, Args... args) {
  Value value{};
  OgaCheckResult(function(args..., &value));
  return value;
}

template <class Handle, class Function, class... Args>
std::unique_ptr<Handle> Own(Function function, Args... args) {
  return std::unique_ptr<Handle>(Get<Handle*>(function, args...));
}

#if OGA_USE_SPAN
using Tokens = std::span<const int32_t>;
#else
using Tokens = std::vector<int32_t>;
#endif

template <class Function, class Handle>
Tokens GetTokens(Function function, const Handle* handle) {
  const int32_t* tokens = nullptr;
  const auto count = Get<size_t>(function, handle, &tokens);
  return Tokens(tokens, tokens + count);
}

}  // namespace Oga::detail

// Calls OgaShutdown when it goes out of scope.
struct OgaHandle {
  OgaHandle() = default;
  ~OgaHandle() { OgaShutdown(); }
};

// Owns a string that the library gave out.
struct OgaString {
  OgaString(const char* owned) : p_(owned) {}
  OgaString(OgaString&& other) noexcept : p_(std::exchange(other.p_, nullptr)) {}
  OgaString& operator=(OgaString&& other) noexcept {
    std::swap(p_, other.p_);
    return *this;
  }
  ~OgaString() { OgaDestroyString(p_); }

  operator const char*() const { return p_; }

  const char* p_;
};

struct OgaStringArray : OgaAbstract {
  static std::unique_ptr<OgaStringArray> Create() {
    return Oga::detail::Own<OgaStringArray>(OgaCreateStringArray);
  }
  static std::unique_ptr<OgaStringArray> Create(const char* const* texts, size_t count) {
    return Oga::detail::Own<OgaStringArray>(OgaCreateStringArrayFromStrings, texts, count);
  }

  void Add(const char* text) { OgaCheckResult(OgaStringArrayAddString(this, text)); }
  const char* Get(size_t index) const {
    return Oga::detail::Get<const char*>(OgaStringArrayGetString, this, index);
  }
  size_t Count() const { return Oga::detail::Get<size_t>(OgaStringArrayGetCount, this); }

  static void operator delete(void* handle) {
    OgaDestroyStringArray(static_cast<OgaStringArray*>(handle));
  }
};

namespace Oga::detail {

template <class Texts>
std::unique_ptr<OgaStringArray> Strings(const Texts& texts) {
  return OgaStringArray::Create(texts.data(), texts.size());
}

}  // namespace Oga::detail

struct OgaSequences : OgaAbstract {
  static std::unique_ptr<OgaSequences> Create() {
    return Oga::detail::Own<OgaSequences>(OgaCreateSequences);
  }

  size_t Count() const { return OgaSequencesCount(this); }
  size_t SequenceCount(size_t index) const { return OgaSequencesGetSequenceCount(this, index); }
  const int32_t* SequenceData(size_t index) const {
    return OgaSequencesGetSequenceData(this, index);
  }
  void Append(const int32_t* tokens, size_t count) {
    OgaCheckResult(OgaAppendTokenSequence(tokens, count, this));
  }
  void Append(const std::vector<int32_t>& tokens) { Append(tokens.data(), tokens.size()); }
  void Append(int32_t token, size_t index) {
    OgaCheckResult(OgaAppendTokenToSequence(token, this, index));
  }
#if OGA_USE_SPAN
  std::span<const int32_t> Get(size_t index) const {
    return {SequenceData(index), SequenceCount(index)};
  }
  void Append(std::span<const int32_t> tokens) { Append(tokens.data(), tokens.size()); }
#endif

  static void operator delete(void* handle) {
    OgaDestroySequences(static_cast<OgaSequences*>(handle));
  }
};

struct OgaFloat16_t;
struct OgaBFloat16_t;

template <class T>
inline constexpr OgaElementType OgaTypeToElementType = T::no_tensor_has_this_element_type;
#define OGA_ELEMENT_TYPE(type, name) \
  template <>                        \
  inline constexpr OgaElementType OgaTypeToElementType<type> = OgaElementType_##name
OGA_ELEMENT_TYPE(bool, bool);
OGA_ELEMENT_TYPE(int8_t, int8);
OGA_ELEMENT_TYPE(uint8_t, uint8);
OGA_ELEMENT_TYPE(int16_t, int16);
OGA_ELEMENT_TYPE(uint16_t, uint16);
OGA_ELEMENT_TYPE(int32_t, int32);
OGA_ELEMENT_TYPE(uint32_t, uint32);
OGA_ELEMENT_TYPE(int64_t, int64);
OGA_ELEMENT_TYPE(uint64_t, uint64);
OGA_ELEMENT_TYPE(float, float32);
OGA_ELEMENT_TYPE(double, float64);
OGA_ELEMENT_TYPE(OgaFloat16_t, float16);
OGA_ELEMENT_TYPE(OgaBFloat16_t, bfloat16);
#undef OGA_ELEMENT_TYPE

struct OgaTensor : OgaAbstract {
  static std::unique_ptr<OgaTensor> Create(void* data, const int64_t* shape, size_t rank,
                                           OgaElementType type) {
    return Oga::detail::Own<OgaTensor>(OgaCreateTensorFromBuffer, data, shape, rank, type);
  }
#if OGA_USE_SPAN
  static std::unique_ptr<OgaTensor> Create(void* data, std::span<const int64_t> shape,
                                           OgaElementType type) {
    return Create(data, shape.data(), shape.size(), type);
  }
  template <class T>
  static std::unique_ptr<OgaTensor> Create(T* data, std::span<const int64_t> shape) {
    return Create(data, shape, OgaTypeToElementType<T>);
  }
#endif

  OgaElementType Type() { return Oga::detail::Get<OgaElementType>(OgaTensorGetType, this); }
  std::vector<int64_t> Shape() {
    std::vector<int64_t> shape(Oga::detail::Get<size_t>(OgaTensorGetShapeRank, this));
    OgaCheckResult(OgaTensorGetShape(this, shape.data(), shape.size()));
    return shape;
  }
  void* Data() { return Oga::detail::Get<void*>(OgaTensorGetData, this); }

  static void operator delete(void* handle) { OgaDestroyTensor(static_cast<OgaTensor*>(handle)); }
};

struct OgaNamedTensors : OgaAbstract {
  static std::unique_ptr<OgaNamedTensors> Create() {
    return Oga::detail::Own<OgaNamedTensors>(OgaCreateNamedTensors);
  }

  // Null for an unknown name.
  std::unique_ptr<OgaTensor> Get(const char* name) {
    return Oga::detail::Own<OgaTensor>(OgaNamedTensorsGet, this, name);
  }
  void Set(const char* name, OgaTensor& tensor) {
    OgaCheckResult(OgaNamedTensorsSet(this, name, &tensor));
  }
  void Delete(const char* name) { OgaCheckResult(OgaNamedTensorsDelete(this, name)); }
  size_t Count() const { return Oga::detail::Get<size_t>(OgaNamedTensorsCount, this); }
  std::unique_ptr<OgaStringArray> GetNames() const {
    return Oga::detail::Own<OgaStringArray>(OgaNamedTensorsGetNames, this);
  }

  static void operator delete(void* handle) {
    OgaDestroyNamedTensors(static_cast<OgaNamedTensors*>(handle));
  }
};

struct OgaConfig : OgaAbstract {
  static std::unique_ptr<OgaConfig> Create(const char* path) {
    return Oga::detail::Own<OgaConfig>(OgaCreateConfig, path);
  }
  static std::unique_ptr<OgaConfig> CreateFromPackageEp(const char* path, const char* provider) {
    return Oga::detail::Own<OgaConfig>(OgaCreateConfigFromPackageEp, path, provider);
  }

  void Overlay(const char* json) { OgaCheckResult(OgaConfigOverlay(this, json)); }
  void ClearProviders() { OgaCheckResult(OgaConfigClearProviders(this)); }
  void AppendProvider(const char* provider) {
    OgaCheckResult(OgaConfigAppendProvider(this, provider));
  }
  void SetProviderOption(const char* provider, const char* key, const char* value) {
    OgaCheckResult(OgaConfigSetProviderOption(this, provider, key, value));
  }

  // The bytes are not copied: keep them until the model exists.
  void AddModelData(const std::string& filename, const void* data, size_t size) {
    OgaCheckResult(OgaConfigAddModelData(this, filename.c_str(), data, size));
  }
  void AddModelData(const std::string& filename, const std::vector<std::byte>& data) {
    AddModelData(filename, data.data(), data.size());
  }
#if OGA_USE_SPAN
  void AddModelData(const std::string& filename, std::span<const std::byte> data) {
    AddModelData(filename, data.data(), data.size());
  }
#endif
  void RemoveModelData(const std::string& filename) {
    OgaCheckResult(OgaConfigRemoveModelData(this, filename.c_str()));
  }

  void SetDecoderProviderOptionsHardwareDeviceType(const char* provider, const char* type) {
    OgaCheckResult(OgaConfigSetDecoderProviderOptionsHardwareDeviceType(this, provider, type));
  }
  void SetDecoderProviderOptionsHardwareDeviceId(const char* provider, uint32_t id) {
    OgaCheckResult(OgaConfigSetDecoderProviderOptionsHardwareDeviceId(this, provider, id));
  }
  void SetDecoderProviderOptionsHardwareVendorId(const char* provider, uint32_t id) {
    OgaCheckResult(OgaConfigSetDecoderProviderOptionsHardwareVendorId(this, provider, id));
  }
  void ClearDecoderProviderOptionsHardwareDeviceType(const char* provider) {
    OgaCheckResult(OgaConfigClearDecoderProviderOptionsHardwareDeviceType(this, provider));
  }
  void ClearDecoderProviderOptionsHardwareDeviceId(const char* provider) {
    OgaCheckResult(OgaConfigClearDecoderProviderOptionsHardwareDeviceId(this, provider));
  }
  void ClearDecoderProviderOptionsHardwareVendorId(const char* provider) {
    OgaCheckResult(OgaConfigClearDecoderProviderOptionsHardwareVendorId(this, provider));
  }

  static void operator delete(void* handle) { OgaDestroyConfig(static_cast<OgaConfig*>(handle)); }
};

struct OgaRuntimeSettings : OgaAbstract {
  static std::unique_ptr<OgaRuntimeSettings> Create() {
    return Oga::detail::Own<OgaRuntimeSettings>(OgaCreateRuntimeSettings);
  }

  void SetHandle(const char* name, void* handle) {
    OgaCheckResult(OgaRuntimeSettingsSetHandle(this, name, handle));
  }
  void SetHandle(const std::string& name, void* handle) { SetHandle(name.c_str(), handle); }

  static void operator delete(void* handle) {
    OgaDestroyRuntimeSettings(static_cast<OgaRuntimeSettings*>(handle));
  }
};

struct OgaModel : OgaAbstract {
  static std::unique_ptr<OgaModel> Create(const char* path) {
    return Oga::detail::Own<OgaModel>(OgaCreateModel, path);
  }
  static std::unique_ptr<OgaModel> Create(const OgaConfig& config) {
    return Oga::detail::Own<OgaModel>(OgaCreateModelFromConfig, &config);
  }
  static std::unique_ptr<OgaModel> Create(const char* path, const OgaRuntimeSettings& settings) {
    return Oga::detail::Own<OgaModel>(OgaCreateModelWithRuntimeSettings, path, &settings);
  }

  OgaString GetType() const { return Oga::detail::Get<const char*>(OgaModelGetType, this); }
  OgaString GetDeviceType() const {
    return Oga::detail::Get<const char*>(OgaModelGetDeviceType, this);
  }

  // The flow of GenAI 0.5.
  std::unique_ptr<OgaSequences> Generate(const OgaGeneratorParams& params) const {
    return Oga::detail::Own<OgaSequences>(OgaGenerate, this, &params);
  }

  static void operator delete(void* handle) { OgaDestroyModel(static_cast<OgaModel*>(handle)); }
};

struct OgaTokenizer : OgaAbstract {
  static std::unique_ptr<OgaTokenizer> Create(const OgaModel& model) {
    return Oga::detail::Own<OgaTokenizer>(OgaCreateTokenizer, &model);
  }
  static std::unique_ptr<OgaTokenizer> Create(const OgaConfig& config) {
    return Oga::detail::Own<OgaTokenizer>(OgaCreateTokenizerFromConfig, &config);
  }
  static std::unique_ptr<OgaTokenizer> Create(const char* path) {
    return Oga::detail::Own<OgaTokenizer>(OgaCreateTokenizerFromPath, path);
  }

  void UpdateOptions(const char* const* keys, const char* const* values, size_t count) {
    OgaCheckResult(OgaUpdateTokenizerOptions(this, keys, values, count));
  }

  void Encode(const char* text, OgaSequences& sequences) const {
    OgaCheckResult(OgaTokenizerEncode(this, text, &sequences));
  }
  std::unique_ptr<OgaTensor> EncodeBatch(const char** texts, size_t count) const {
    return Oga::detail::Own<OgaTensor>(OgaTokenizerEncodeBatch, this, texts, count);
  }
  OgaString Decode(const int32_t* tokens, size_t count) const {
    return Oga::detail::Get<const char*>(OgaTokenizerDecode, this, tokens, count);
  }
#if OGA_USE_SPAN
  OgaString Decode(std::span<const int32_t> tokens) const {
    return Decode(tokens.data(), tokens.size());
  }
#endif
  std::unique_ptr<OgaStringArray> DecodeBatch(const OgaTensor& tokens) const {
    return Oga::detail::Own<OgaStringArray>(OgaTokenizerDecodeBatch, this, &tokens);
  }
  OgaString ApplyChatTemplate(const char* chat_template, const char* messages, const char* tools,
                              bool add_generation_prompt) const {
    return Oga::detail::Get<const char*>(OgaTokenizerApplyChatTemplate, this, chat_template,
                                         messages, tools, add_generation_prompt);
  }

  int32_t ToTokenId(const char* token) const {
    return Oga::detail::Get<int32_t>(OgaTokenizerToTokenId, this, token);
  }
  int32_t GetBosTokenId() const {
    return Oga::detail::Get<int32_t>(OgaTokenizerGetBosTokenId, this);
  }
  int32_t GetPadTokenId() const {
    return Oga::detail::Get<int32_t>(OgaTokenizerGetPadTokenId, this);
  }
  int32_t GetBotTokenId() const {
    return Oga::detail::Get<int32_t>(OgaTokenizerGetBotTokenId, this);
  }
  int32_t GetEotTokenId() const {
    return Oga::detail::Get<int32_t>(OgaTokenizerGetEotTokenId, this);
  }
  int32_t GetBorTokenId() const {
    return Oga::detail::Get<int32_t>(OgaTokenizerGetBorTokenId, this);
  }
  int32_t GetEorTokenId() const {
    return Oga::detail::Get<int32_t>(OgaTokenizerGetEorTokenId, this);
  }
  // A span under C++20, else a vector.
  Oga::detail::Tokens GetEosTokenIds() const {
    return Oga::detail::GetTokens(OgaTokenizerGetEosTokenIds, this);
  }

  static void operator delete(void* handle) {
    OgaDestroyTokenizer(static_cast<OgaTokenizer*>(handle));
  }
};

struct OgaTokenizerStream : OgaAbstract {
  static std::unique_ptr<OgaTokenizerStream> Create(const OgaTokenizer& tokenizer) {
    return Oga::detail::Own<OgaTokenizerStream>(OgaCreateTokenizerStream, &tokenizer);
  }
  static std::unique_ptr<OgaTokenizerStream> Create(const OgaMultiModalProcessor& processor) {
    return Oga::detail::Own<OgaTokenizerStream>(OgaCreateTokenizerStreamFromProcessor, &processor);
  }

  // Valid until the next call.
  const char* Decode(int32_t token) {
    return Oga::detail::Get<const char*>(OgaTokenizerStreamDecode, this, token);
  }

  static void operator delete(void* handle) {
    OgaDestroyTokenizerStream(static_cast<OgaTokenizerStream*>(handle));
  }
};

struct OgaGeneratorParams : OgaAbstract {
  static std::unique_ptr<OgaGeneratorParams> Create(const OgaModel& model) {
    return Oga::detail::Own<OgaGeneratorParams>(OgaCreateGeneratorParams, &model);
  }

  void SetSearchOption(const char* name, double value) {
    OgaCheckResult(OgaGeneratorParamsSetSearchNumber(this, name, value));
  }
  void SetSearchOptionBool(const char* name, bool value) {
    OgaCheckResult(OgaGeneratorParamsSetSearchBool(this, name, value));
  }
  double GetSearchNumber(const char* name) const {
    return Oga::detail::Get<double>(OgaGeneratorParamsGetSearchNumber, this, name);
  }
  bool GetSearchBool(const char* name) const {
    return Oga::detail::Get<bool>(OgaGeneratorParamsGetSearchBool, this, name);
  }

  void SetGuidance(const char* type, const char* data, bool fast_forward = false) {
    OgaCheckResult(OgaGeneratorParamsSetGuidance(this, type, data, fast_forward));
  }

  void SetSpeculativeNumber(const char* name, double value) {
    OgaCheckResult(OgaGeneratorParamsSetSpeculativeNumber(this, name, value));
  }
  void SetSpeculativeBool(const char* name, bool value) {
    OgaCheckResult(OgaGeneratorParamsSetSpeculativeBool(this, name, value));
  }
  double GetSpeculativeNumber(const char* name) const {
    return Oga::detail::Get<double>(OgaGeneratorParamsGetSpeculativeNumber, this, name);
  }
  bool GetSpeculativeBool(const char* name) const {
    return Oga::detail::Get<bool>(OgaGeneratorParamsGetSpeculativeBool, this, name);
  }

  // The flow of GenAI 0.5.
  void SetInputIDs(const int32_t* tokens, size_t count, size_t row_length, size_t batch_size) {
    OgaCheckResult(OgaGeneratorParamsSetInputIDs(this, tokens, count, row_length, batch_size));
  }
  void SetInputSequences(const OgaSequences& sequences) {
    OgaCheckResult(OgaGeneratorParamsSetInputSequences(this, &sequences));
  }
  void SetModelInput(const char* name, OgaTensor& tensor) {
    OgaCheckResult(OgaGeneratorParamsSetModelInput(this, name, &tensor));
  }
  void SetInputs(OgaNamedTensors& tensors) {
    OgaCheckResult(OgaGeneratorParamsSetInputs(this, &tensors));
  }
  void TryGraphCaptureWithMaxBatchSize(int max_batch_size) {
    OgaCheckResult(OgaGeneratorParamsTryGraphCaptureWithMaxBatchSize(this, max_batch_size));
  }

  static void operator delete(void* handle) {
    OgaDestroyGeneratorParams(static_cast<OgaGeneratorParams*>(handle));
  }
};

struct OgaImages : OgaAbstract {
  static std::unique_ptr<OgaImages> Load(const std::vector<const char*>& paths) {
    return Oga::detail::Own<OgaImages>(OgaLoadImages, Oga::detail::Strings(paths).get());
  }
#if OGA_USE_SPAN
  static std::unique_ptr<OgaImages> Load(std::span<const char* const> paths) {
    return Oga::detail::Own<OgaImages>(OgaLoadImages, Oga::detail::Strings(paths).get());
  }
#endif
  static std::unique_ptr<OgaImages> Load(const void** buffers, const size_t* sizes, size_t count) {
    return Oga::detail::Own<OgaImages>(OgaLoadImagesFromBuffers, buffers, sizes, count);
  }

  static void operator delete(void* handle) { OgaDestroyImages(static_cast<OgaImages*>(handle)); }
};

struct OgaAudios : OgaAbstract {
  static std::unique_ptr<OgaAudios> Load(const std::vector<const char*>& paths) {
    return Oga::detail::Own<OgaAudios>(OgaLoadAudios, Oga::detail::Strings(paths).get());
  }
#if OGA_USE_SPAN
  static std::unique_ptr<OgaAudios> Load(std::span<const char* const> paths) {
    return Oga::detail::Own<OgaAudios>(OgaLoadAudios, Oga::detail::Strings(paths).get());
  }
#endif
  static std::unique_ptr<OgaAudios> Load(const void** buffers, const size_t* sizes, size_t count) {
    return Oga::detail::Own<OgaAudios>(OgaLoadAudiosFromBuffers, buffers, sizes, count);
  }

  static void operator delete(void* handle) { OgaDestroyAudios(static_cast<OgaAudios*>(handle)); }
};

struct OgaMultiModalProcessor : OgaAbstract {
  static std::unique_ptr<OgaMultiModalProcessor> Create(const OgaModel& model) {
    return Oga::detail::Own<OgaMultiModalProcessor>(OgaCreateMultiModalProcessor, &model);
  }

  std::unique_ptr<OgaNamedTensors> ProcessImages(const char* prompt,
                                                 const OgaImages* images = nullptr) const {
    return Oga::detail::Own<OgaNamedTensors>(OgaProcessorProcessImages, this, prompt, images);
  }
  std::unique_ptr<OgaNamedTensors> ProcessImages(const std::vector<const char*>& prompts,
                                                 const OgaImages* images = nullptr) const {
    return Oga::detail::Own<OgaNamedTensors>(OgaProcessorProcessImagesAndPrompts, this,
                                             Oga::detail::Strings(prompts).get(), images);
  }
  std::unique_ptr<OgaNamedTensors> ProcessAudios(const char* prompt,
                                                 const OgaAudios* audios = nullptr) const {
    return Oga::detail::Own<OgaNamedTensors>(OgaProcessorProcessAudios, this, prompt, audios);
  }
  std::unique_ptr<OgaNamedTensors> ProcessAudios(const std::vector<const char*>& prompts,
                                                 const OgaAudios* audios = nullptr) const {
    return Oga::detail::Own<OgaNamedTensors>(OgaProcessorProcessAudiosAndPrompts, this,
                                             Oga::detail::Strings(prompts).get(), audios);
  }
  std::unique_ptr<OgaNamedTensors> ProcessImagesAndAudios(const char* prompt,
                                                          const OgaImages* images = nullptr,
                                                          const OgaAudios* audios = nullptr) const {
    return Oga::detail::Own<OgaNamedTensors>(OgaProcessorProcessImagesAndAudios, this, prompt,
                                             images, audios);
  }
  std::unique_ptr<OgaNamedTensors> ProcessImagesAndAudios(const std::vector<const char*>& prompts,
                                                          const OgaImages* images = nullptr,
                                                          const OgaAudios* audios = nullptr) const {
    return Oga::detail::Own<OgaNamedTensors>(OgaProcessorProcessImagesAndAudiosAndPrompts, this,
                                             Oga::detail::Strings(prompts).get(), images, audios);
  }
  // As in GenAI 0.5, where the prompt went to the params.
  std::unique_ptr<OgaNamedTensors> ProcessAudios(const OgaAudios* audios) const {
    return ProcessAudios("", audios);
  }

  OgaString Decode(const int32_t* tokens, size_t count) const {
    return Oga::detail::Get<const char*>(OgaProcessorDecode, this, tokens, count);
  }
#if OGA_USE_SPAN
  OgaString Decode(std::span<const int32_t> tokens) const {
    return Decode(tokens.data(), tokens.size());
  }
#endif

  static void operator delete(void* handle) {
    OgaDestroyMultiModalProcessor(static_cast<OgaMultiModalProcessor*>(handle));
  }
};

struct OgaAdapters : OgaAbstract {
  static std::unique_ptr<OgaAdapters> Create(const OgaModel& model) {
    return Oga::detail::Own<OgaAdapters>(OgaCreateAdapters, &model);
  }

  void LoadAdapter(const char* path, const char* name) {
    OgaCheckResult(OgaLoadAdapter(this, path, name));
  }
  void UnloadAdapter(const char* name) { OgaCheckResult(OgaUnloadAdapter(this, name)); }

  static void operator delete(void* handle) {
    OgaDestroyAdapters(static_cast<OgaAdapters*>(handle));
  }
};

struct OgaSpeculativeStats : OgaAbstract {
  uint64_t GetCount(const char* name) const {
    return Oga::detail::Get<uint64_t>(OgaSpeculativeStatsGetCount, this, name);
  }
  double GetNumber(const char* name) const {
    return Oga::detail::Get<double>(OgaSpeculativeStatsGetNumber, this, name);
  }
  bool GetBool(const char* name) const {
    return Oga::detail::Get<bool>(OgaSpeculativeStatsGetBool, this, name);
  }
  uint64_t GetAcceptanceLengthCount(size_t length) const {
    return Oga::detail::Get<uint64_t>(OgaSpeculativeStatsGetAcceptanceLengthCount, this, length);
  }
  size_t GetAcceptanceLengthHistogramSize() const {
    return Oga::detail::Get<size_t>(OgaSpeculativeStatsGetAcceptanceLengthHistogramSize, this);
  }

  static void operator delete(void* handle) {
    OgaDestroySpeculativeStats(static_cast<OgaSpeculativeStats*>(handle));
  }
};

struct OgaGenerator : OgaAbstract {
  static std::unique_ptr<OgaGenerator> Create(const OgaModel& model,
                                              const OgaGeneratorParams& params) {
    return Oga::detail::Own<OgaGenerator>(OgaCreateGenerator, &model, &params);
  }

  void AppendTokens(const int32_t* tokens, size_t count) {
    OgaCheckResult(OgaGenerator_AppendTokens(this, tokens, count));
  }
  void AppendTokenSequences(const OgaSequences& sequences) {
    OgaCheckResult(OgaGenerator_AppendTokenSequences(this, &sequences));
  }
  void SetInputs(OgaNamedTensors& tensors) {
    OgaCheckResult(OgaGenerator_SetInputs(this, &tensors));
  }
  void GenerateNextToken() { OgaCheckResult(OgaGenerator_GenerateNextToken(this)); }
  void ComputeLogits() { OgaCheckResult(OgaGenerator_ComputeLogits(this)); }
  void RewindTo(size_t count) { OgaCheckResult(OgaGenerator_RewindTo(this, count)); }

  bool IsDone() const { return OgaGenerator_IsDone(this); }
  size_t TokenCount() const { return OgaGenerator_TokenCount(this); }
  // A span under C++20, else a vector.
  Oga::detail::Tokens GetNextTokens() const {
    return Oga::detail::GetTokens(OgaGenerator_GetNextTokens, this);
  }
  size_t GetSequenceCount(size_t index) const { return OgaGenerator_GetSequenceCount(this, index); }
  const int32_t* GetSequenceData(size_t index) const {
    return OgaGenerator_GetSequenceData(this, index);
  }
#if OGA_USE_SPAN
  void AppendTokens(std::span<const int32_t> tokens) { AppendTokens(tokens.data(), tokens.size()); }
  std::span<const int32_t> GetSequence(size_t index) const {
    return {GetSequenceData(index), GetSequenceCount(index)};
  }
#endif

  std::unique_ptr<OgaTensor> GetLogits() {
    return Oga::detail::Own<OgaTensor>(OgaGenerator_GetLogits, this);
  }
  void SetLogits(OgaTensor& logits) { OgaCheckResult(OgaGenerator_SetLogits(this, &logits)); }

  std::unique_ptr<OgaTensor> GetInput(const char* name) const {
    return Oga::detail::Own<OgaTensor>(OgaGenerator_GetInput, this, name);
  }
  std::unique_ptr<OgaTensor> GetOutput(const char* name) const {
    return Oga::detail::Own<OgaTensor>(OgaGenerator_GetOutput, this, name);
  }
  void SetModelInput(const char* name, OgaTensor& tensor) {
    OgaCheckResult(OgaGenerator_SetModelInput(this, name, &tensor));
  }
  void SetHiddenStates(OgaTensor& states) {
    OgaCheckResult(OgaGenerator_SetHiddenStates(this, &states));
  }
  void SnapshotState() { OgaCheckResult(OgaGenerator_SnapshotState(this)); }

  void SetActiveAdapter(OgaAdapters& adapters, const char* name) {
    OgaCheckResult(OgaSetActiveAdapter(this, &adapters, name));
  }
  std::unique_ptr<OgaSpeculativeStats> GetSpeculativeStats() const {
    return Oga::detail::Own<OgaSpeculativeStats>(OgaGenerator_GetSpeculativeStats, this);
  }

  void SetRuntimeOption(const char* key, const char* value) {
    OgaCheckResult(OgaGenerator_SetRuntimeOption(this, key, value));
  }
  bool IsSessionTerminated() const { return OgaGenerator_IsSessionTerminated(this); }

  static void operator delete(void* handle) {
    OgaDestroyGenerator(static_cast<OgaGenerator*>(handle));
  }
};

struct OgaRequestOptions : OgaAbstract {
  static std::unique_ptr<OgaRequestOptions> Create() {
    return Oga::detail::Own<OgaRequestOptions>(OgaCreateRequestOptions);
  }

  void SetMaxSessionTokens(uint64_t count) {
    OgaCheckResult(OgaRequestOptionsSetMaxSessionTokens(this, count));
  }

  static void operator delete(void* handle) {
    OgaDestroyRequestOptions(static_cast<OgaRequestOptions*>(handle));
  }
};

struct OgaTurnOptions : OgaAbstract {
  static std::unique_ptr<OgaTurnOptions> Create(OgaRequest& request) {
    return Oga::detail::Own<OgaTurnOptions>(OgaRequestCreateTurnOptions, &request);
  }

  void SetMaxGeneratedTokens(uint64_t count) {
    OgaCheckResult(OgaTurnOptionsSetMaxGeneratedTokens(this, count));
  }
  void SetMinGeneratedTokens(uint64_t count) {
    OgaCheckResult(OgaTurnOptionsSetMinGeneratedTokens(this, count));
  }
  void SetDoSample(bool value) { OgaCheckResult(OgaTurnOptionsSetDoSample(this, value)); }
  void SetTemperature(float value) { OgaCheckResult(OgaTurnOptionsSetTemperature(this, value)); }
  void SetTopK(int32_t value) { OgaCheckResult(OgaTurnOptionsSetTopK(this, value)); }
  void SetTopP(float value) { OgaCheckResult(OgaTurnOptionsSetTopP(this, value)); }
  void SetRepetitionPenalty(float value) {
    OgaCheckResult(OgaTurnOptionsSetRepetitionPenalty(this, value));
  }
  void SetNoRepeatNgramSize(int32_t value) {
    OgaCheckResult(OgaTurnOptionsSetNoRepeatNgramSize(this, value));
  }
  void SetSeed(uint64_t seed) { OgaCheckResult(OgaTurnOptionsSetSeed(this, seed)); }
  void ClearSeed() { OgaCheckResult(OgaTurnOptionsClearSeed(this)); }
  void SetStopStrings(const OgaStringArray& strings) {
    OgaCheckResult(OgaTurnOptionsSetStopStrings(this, &strings));
  }
  void SetGuidance(const char* type, const char* data) {
    OgaCheckResult(OgaTurnOptionsSetGuidance(this, type, data));
  }
  void SetDelimitedGuidance(int32_t opening_token, int32_t closing_token, const char* grammar) {
    OgaCheckResult(OgaTurnOptionsSetDelimitedGuidance(this, opening_token, closing_token, grammar));
  }
  void ClearGuidance() { OgaCheckResult(OgaTurnOptionsClearGuidance(this)); }
  void Reset() { OgaCheckResult(OgaTurnOptionsReset(this)); }

  static void operator delete(void* handle) {
    OgaDestroyTurnOptions(static_cast<OgaTurnOptions*>(handle));
  }
};

struct OgaRequest : OgaAbstract {
  std::unique_ptr<OgaTurnOptions> CreateTurnOptions() { return OgaTurnOptions::Create(*this); }
  uint64_t BeginTurn(const int32_t* tokens, size_t count, const OgaTurnOptions* options = nullptr) {
    return Oga::detail::Get<uint64_t>(OgaRequestBeginTurn, this, options, tokens, count);
  }
#if OGA_USE_SPAN
  uint64_t BeginTurn(std::span<const int32_t> tokens, const OgaTurnOptions* options = nullptr) {
    return BeginTurn(tokens.data(), tokens.size(), options);
  }
#endif
  bool CancelTurn(uint64_t turn_id) {
    return Oga::detail::Get<bool>(OgaRequestCancelTurn, this, turn_id);
  }
  void RewindToStartOfTurn(uint64_t turn_id) {
    OgaCheckResult(OgaRequestRewindToStartOfTurn(this, turn_id));
  }
  void SetDraftTokens(const OgaSequences& tokens) {
    OgaCheckResult(OgaRequestSetDraftTokens(this, &tokens));
  }
  void Close() { OgaCheckResult(OgaRequestClose(this)); }

  static void operator delete(void* handle) { OgaDestroyRequest(static_cast<OgaRequest*>(handle)); }
};

struct OgaTurnUsage : OgaAbstract {
  uint64_t PromptTokens() const {
    return Oga::detail::Get<uint64_t>(OgaTurnUsageGetPromptTokens, this);
  }
  uint64_t GeneratedTokens() const {
    return Oga::detail::Get<uint64_t>(OgaTurnUsageGetGeneratedTokens, this);
  }
  uint64_t CachedPromptTokens() const {
    return Oga::detail::Get<uint64_t>(OgaTurnUsageGetCachedPromptTokens, this);
  }
};

struct OgaEngineEvent : OgaAbstract {
  OgaEngineEventFlags Flags() const {
    return Oga::detail::Get<OgaEngineEventFlags>(OgaEngineEventGetFlags, this);
  }
  uint64_t TurnId() const { return Oga::detail::Get<uint64_t>(OgaEngineEventGetTurnId, this); }
  int32_t Token() const { return Oga::detail::Get<int32_t>(OgaEngineEventGetToken, this); }
  OgaFinishReason FinishReason() const {
    return Oga::detail::Get<OgaFinishReason>(OgaEngineEventGetFinishReason, this);
  }
  OgaErrorCode ErrorCode() const {
    return Oga::detail::Get<OgaErrorCode>(OgaEngineEventGetErrorCode, this);
  }
  std::optional<std::reference_wrapper<const OgaRequest>> Request() const {
    const auto* request = Oga::detail::Get<const OgaRequest*>(OgaEngineEventGetRequest, this);
    return request == nullptr ? std::nullopt : std::optional(std::cref(*request));
  }
  std::optional<int32_t> MatchedStopStringIndex() const {
    const auto index = Oga::detail::Get<int32_t>(OgaEngineEventGetMatchedStopStringIndex, this);
    return index < 0 ? std::nullopt : std::optional(index);
  }
  const OgaTurnUsage& Usage() const {
    return *Oga::detail::Get<const OgaTurnUsage*>(OgaEngineEventGetUsage, this);
  }
};

struct OgaEngineEventBuffer : OgaAbstract {
  static std::unique_ptr<OgaEngineEventBuffer> Create(OgaEngine& engine, size_t capacity) {
    return Oga::detail::Own<OgaEngineEventBuffer>(OgaCreateEngineEventBuffer, &engine, capacity);
  }

  size_t Count() const { return OgaEngineEventBufferGetCount(this); }
  const OgaEngineEvent* Get(size_t index) const { return OgaEngineEventBufferGet(this, index); }

  static void operator delete(void* handle) {
    OgaDestroyEngineEventBuffer(static_cast<OgaEngineEventBuffer*>(handle));
  }
};

struct OgaEngineCapabilities : OgaAbstract {
  size_t ConfiguredMaxBatchSize() const {
    return OgaEngineCapabilitiesGetConfiguredMaxBatchSize(this);
  }
  size_t MaxScheduledTokens() const { return OgaEngineCapabilitiesGetMaxScheduledTokens(this); }
  uint64_t MaxRequestLength() const { return OgaEngineCapabilitiesGetMaxRequestLength(this); }

  static void operator delete(void* handle) {
    OgaDestroyEngineCapabilities(static_cast<OgaEngineCapabilities*>(handle));
  }
};

struct OgaEngine : OgaAbstract {
  static std::unique_ptr<OgaEngine> Create(OgaModel& model) {
    return Oga::detail::Own<OgaEngine>(OgaCreateEngine, &model);
  }

  std::unique_ptr<OgaRequest> CreateRequest(const OgaRequestOptions* options = nullptr) {
    return Oga::detail::Own<OgaRequest>(OgaEngineCreateRequest, this, options);
  }
  std::unique_ptr<OgaEngineEventBuffer> CreateEventBuffer(size_t capacity) {
    return OgaEngineEventBuffer::Create(*this, capacity);
  }
  // Gives the number of events.
  size_t Run(OgaEngineEventBuffer& buffer) {
    OgaCheckResult(OgaEngineRun(this, &buffer));
    return buffer.Count();
  }
  bool HasPendingRequests() { return Oga::detail::Get<bool>(OgaEngineHasPendingRequests, this); }

  std::unique_ptr<OgaEngineCapabilities> GetCapabilities() const {
    return Oga::detail::Own<OgaEngineCapabilities>(OgaEngineGetCapabilities, this);
  }
  std::unique_ptr<OgaSpeculativeStats> GetSpeculativeStats() const {
    return Oga::detail::Own<OgaSpeculativeStats>(OgaEngineGetSpeculativeStats, this);
  }
  size_t MaxDraftTokensPerProposal() const {
    return Oga::detail::Get<size_t>(OgaEngineMaxDraftTokensPerProposal, this);
  }

  static void operator delete(void* handle) { OgaDestroyEngine(static_cast<OgaEngine*>(handle)); }
};

namespace Oga {

inline void SetLogBool(const char* name, bool value) { OgaCheckResult(OgaSetLogBool(name, value)); }
inline void SetLogString(const char* name, const char* value) {
  OgaCheckResult(OgaSetLogString(name, value));
}
inline void SetLogCallback(void (*callback)(const char* text, size_t length)) {
  OgaCheckResult(OgaSetLogCallback(callback));
}
inline void SetTelemetryEnabled(bool enabled) { OgaSetTelemetryEnabled(enabled); }
inline void SetCurrentGpuDeviceId(int device_id) {
  OgaCheckResult(OgaSetCurrentGpuDeviceId(device_id));
}
inline int GetCurrentGpuDeviceId() { return detail::Get<int>(OgaGetCurrentGpuDeviceId); }

}  // namespace Oga
