#include "backends/ort/providers.h"

#include <algorithm>
#include <set>
#include <string>

#include "backends/ort/api.h"
#include "backends/ort/plugins.h"
#include "base/error.h"

namespace tokenmill::ort {
namespace {

struct KnownProvider {
  std::string_view name;    // in a config
  std::string_view listed;  // in ONNX Runtime's list of those that it has
  const char* short_name;   // by which it is added to a session
};

constexpr KnownProvider kProviders[] = {
    {"cpu", "CPUExecutionProvider", "CPU"},
    {"cuda", "CUDAExecutionProvider", "CUDA"},
    {"dml", "DmlExecutionProvider", "DML"},
    {"webgpu", "WebGpuExecutionProvider", "WebGPU"},
    {"qnn", "QNNExecutionProvider", "QNN"},
    {"openvino", "OpenVINOExecutionProvider", "OpenVINO"},
    {"nvtensorrtrtx", "NvTensorRTRTXExecutionProvider", "NvTensorRtRtx"},
    {"vitisai", "VitisAIExecutionProvider", "VitisAI"},
    {"ryzenai", "RyzenAIExecutionProvider", "RyzenAI"},
    {"amdgpu", "MIGraphXExecutionProvider", "MIGraphX"},
};

const KnownProvider* find_known(const Provider& provider) {
  const auto* known = std::ranges::find(kProviders, provider.name, &KnownProvider::name);
  return known == std::end(kProviders) ? nullptr : known;
}

// Those that were built in and those of registered libraries, as a config names them.
std::set<std::string, std::less<>> available_providers() {
  char** names = nullptr;
  int count = 0;
  check(api().GetAvailableProviders(&names, &count));
  const std::set<std::string, std::less<>> listed(names, names + count);
  check(api().ReleaseAvailableProviders(names, count));
  auto available = plugin_providers();
  for (const KnownProvider& known : kProviders) {
    if (listed.contains(known.listed)) available.emplace(known.name);
  }
  return available;
}

void append(const Provider& provider, OrtSessionOptions* options) {
  if (append_plugin(provider, options)) return;
  const KnownProvider* known = find_known(provider);
  if (known == nullptr) fail("the provider \"{}\" is no longer registered", provider.name);
  const auto [keys, values] = Pairs(provider.options);
  if (provider.name == "cuda") {  // the one that cannot be added by name
    const auto cuda = create(api().ReleaseCUDAProviderOptions, api().CreateCUDAProviderOptions);
    check(api().UpdateCUDAProviderOptions(cuda.get(), keys.data(), values.data(), keys.size()));
    check(api().SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda.get()));
  } else {
    check(api().SessionOptionsAppendExecutionProvider(options, known->short_name, keys.data(),
                                                      values.data(), keys.size()));
  }
}

}  // namespace

void check_providers(const SessionOptions& session) {
  const auto available = available_providers();
  for (const Provider& provider : session.providers) {
    if (!provider.enabled || available.contains(provider.name)) continue;
    std::string names;
    for (const std::string& name : available) names += (names.empty() ? "" : ", ") + name;
    throw Unsupported(formatted(
        "the provider \"{}\" is {}. This build of ONNX Runtime {} has: {}. Register the provider's "
        "library, or let ORT_LIB_PATH name another build{}",
        provider.name, find_known(provider) == nullptr ? "unknown" : "not available",
        library().version, names, plugin_failures()));
  }
}

void append_providers(const SessionOptions& session, OrtSessionOptions* options) {
  for (const Provider& provider : session.providers) {
    // ONNX Runtime itself puts the CPU last.
    if (provider.enabled && provider.name != "cpu") append(provider, options);
  }
}

std::string_view device_type(const SessionOptions& session) {
  const Provider* provider = session.accelerator();
  const KnownProvider* known = provider == nullptr ? nullptr : find_known(*provider);
  return known == nullptr ? "CPU" : known->short_name;
}

}  // namespace tokenmill::ort
