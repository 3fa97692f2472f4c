#include "backends/ort/session.h"

#include <cstring>
#include <exception>
#include <filesystem>

#include "backends/ort/graph_files.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/team.h"

namespace tokenmill::ort {
namespace {

constexpr const char* kCustomOperatorsAdvice =
    ". A custom_ops_library is loaded only from an overlay, or with TOKENMILL_TRUST_FOLDERS=1";

void log_as_warning(void*, OrtLoggingLevel, const char*, const char*, const char*,
                    const char* message) {
  try {
    log::warning(formatted("ONNX Runtime: {}", message));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it may not cross the C API
  }
}

void set_logging(const SessionOptions& session, OrtSessionOptions* options) {
  check(api().SetSessionLogId(options, session.log_id.c_str()));
  check(api().SetSessionLogVerbosityLevel(options, session.log_verbosity_level));
  check(api().SetSessionLogSeverityLevel(
      options, session.log_severity_level.value_or(ORT_LOGGING_LEVEL_WARNING)));
  // ONNX Runtime prints only if the config asks it to.
  if (!session.log_severity_level) {
    check(api().SetUserLoggingFunction(options, log_as_warning, nullptr));
  }
  if (!session.profile_prefix.empty()) {
    check(api().EnableProfiling(options, session.profile_prefix.c_str()));
  }
}

int thread_count(const char* key, size_t count) {
  if (count > Team::kMaxSize) fail("{} is {}, and should be 0 to {}", key, count, Team::kMaxSize);
  return static_cast<int>(count);
}

Owned<OrtSessionOptions> make_options(const SessionOptions& session) {
  constexpr GraphOptimizationLevel kLevels[] = {ORT_DISABLE_ALL, ORT_ENABLE_BASIC,
                                                ORT_ENABLE_EXTENDED, ORT_ENABLE_ALL};
  auto owned = create(api().ReleaseSessionOptions, api().CreateSessionOptions);
  OrtSessionOptions* options = owned.get();
  check(
      api().SetIntraOpNumThreads(options, thread_count("intra_op_num_threads", session.threads())));
  check(api().SetInterOpNumThreads(
      options, thread_count("inter_op_num_threads", session.inter_op_num_threads)));
  check(api().SetSessionGraphOptimizationLevel(
      options, kLevels[static_cast<size_t>(session.graph_optimization)]));
  if (!session.enable_cpu_mem_arena) check(api().DisableCpuMemArena(options));
  if (!session.enable_mem_pattern) check(api().DisableMemPattern(options));
  set_logging(session, options);
  for (const auto& [key, value] : session.entries) {
    if (key.starts_with("tokenmill.")) continue;
    check(api().AddSessionConfigEntry(options, key.c_str(), value.c_str()));
  }
  if (!session.custom_ops_library.empty()) {
    check(api().RegisterCustomOpsLibrary_V2(options, session.custom_ops_library.c_str()));
  }
  append_providers(session, options);
  return owned;
}

// ONNX Runtime copies what it needs from these files while it makes the session.
void add_weights_in_memory(const onnx::ModelData& files, OrtSessionOptions* options) {
  for (const auto& [name, bytes] : files) {
    const char* file = name.c_str();
    char* data = const_cast<char*>(reinterpret_cast<const char*>(bytes.data()));
    const size_t size = bytes.size();
    check(api().AddExternalInitializersFromFilesInMemory(options, &file, &data, &size, 1));
  }
}

Owned<OrtSession> open_session(const Config& config, const GraphConfig& graph,
                               std::string_view section) {
  if (graph.filename.empty()) {
    fail("{} names no model.{}.filename", (config.folder / "genai_config.json").string(), section);
  }
  const std::filesystem::path path = path_inside(config.folder, graph.filename);
  const auto linked = check_graph_files(config, graph);
  onnx::ModelData weights = config.model_data;
  std::erase_if(weights, [&](const auto& file) {
    return file.first == graph.filename || file.first.ends_with(".onnx");
  });
  for (const auto& [name, file] : linked) weights[name] = file.contents.bytes;
  const auto options = make_options(graph.session_options);
  add_weights_in_memory(weights, options.get());
  const auto in_memory = config.model_data.find(graph.filename);
  try {
    if (in_memory == config.model_data.end()) {
      return create(api().ReleaseSession, api().CreateSession, library().environment, path.c_str(),
                    options.get());
    }
    if (!graph.session_options.entries.contains(kWeightsFolder)) {
      check(api().AddSessionConfigEntry(options.get(), kWeightsFolder, path.parent_path().c_str()));
    }
    return create(api().ReleaseSession, api().CreateSessionFromArray, library().environment,
                  in_memory->second.data(), in_memory->second.size(), options.get());
  } catch (const Error& error) {
    const bool lacks_operator =
        std::strstr(error.what(), "not a registered function/op") != nullptr;
    fail("{} could not be loaded. {}{}", path.string(), error.what(),
         lacks_operator ? kCustomOperatorsAdvice : "");
  }
}

Signature::Port read_port(const OrtTensorTypeAndShapeInfo* info) {
  if (info == nullptr) return {};  // not a tensor
  const auto type = ask<ONNXTensorElementDataType>(api().GetTensorElementType, info);
  std::vector<int64_t> shape(ask<size_t>(api().GetDimensionsCount, info));
  check(api().GetDimensions(info, shape.data(), shape.size()));
  return {static_cast<ElementType>(type), std::move(shape)};
}

Ports read_ports(const OrtSession* session, decltype(OrtApi::SessionGetInputCount) get_count,
                 decltype(OrtApi::SessionGetInputName) get_name,
                 decltype(OrtApi::SessionGetInputTypeInfo) get_type) {
  auto* allocator = ask<OrtAllocator*>(api().GetAllocatorWithDefaultOptions);
  const auto free_name = [&](char* name) { allocator->Free(allocator, name); };
  Ports ports;
  for (size_t index = 0, count = ask<size_t>(get_count, session); index < count; ++index) {
    const std::unique_ptr<char, decltype(free_name)> name(
        ask<char*>(get_name, session, index, allocator), free_name);
    const auto type = create(api().ReleaseTypeInfo, get_type, session, index);
    ports[name.get()] = read_port(
        ask<const OrtTensorTypeAndShapeInfo*>(api().CastTypeInfoToTensorInfo, type.get()));
  }
  return ports;
}

}  // namespace

Value borrow(ElementType type, std::span<const int64_t> shape, std::span<std::byte> bytes) {
  return create(api().ReleaseValue, api().CreateTensorWithDataAsOrtValue, library().host_memory,
                bytes.data(), bytes.size(), shape.data(), shape.size(),
                static_cast<ONNXTensorElementDataType>(type));
}

Tensor view_of(OrtValue* value) {
  const auto info = create(api().ReleaseTensorTypeAndShapeInfo, api().GetTensorTypeAndShape, value);
  Signature::Port port = read_port(info.get());
  return {port.type, std::move(port.shape), ask<void*>(api().GetTensorMutableData, value)};
}

Session::Session(const Config& config, const GraphConfig& graph, std::string_view section)
    : plugins_(hold_plugins(graph.session_options)),
      session_(open_session(config, graph, section)),
      run_options_(create(api().ReleaseRunOptions, api().CreateRunOptions)) {
  for (const auto& [key, value] : graph.run_options) {
    check(api().AddRunConfigEntry(run_options_.get(), key.c_str(), value.c_str()));
  }
  signature_.outputs = read_ports(session_.get(), api().SessionGetOutputCount,
                                  api().SessionGetOutputName, api().SessionGetOutputTypeInfo);
  signature_.inputs = read_ports(session_.get(), api().SessionGetInputCount,
                                 api().SessionGetInputName, api().SessionGetInputTypeInfo);
  optional_inputs_ = read_ports(session_.get(), api().SessionGetOverridableInitializerCount,
                                api().SessionGetOverridableInitializerName,
                                api().SessionGetOverridableInitializerTypeInfo);
}

void Session::run(const Bindings& inputs, Bindings& outputs) const {
  check(api().Run(session_.get(), run_options_.get(), inputs.names.data(), inputs.values.data(),
                  inputs.names.size(), outputs.names.data(), outputs.names.size(),
                  outputs.values.data()));
}

}  // namespace tokenmill::ort
