#include "backends/ort/providers.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "backends/ort/api.h"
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

std::set<std::string, std::less<>> listed_providers() {
  char** names = nullptr;
  int count = 0;
  check(api().GetAvailableProviders(&names, &count));
  std::set<std::string, std::less<>> listed(names, names + count);
  check(api().ReleaseAvailableProviders(names, count));
  return listed;
}

void append(const Provider& provider, OrtSessionOptions* options) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : provider.options) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  if (provider.name == "cuda") {  // the one that cannot be added by name
    const auto cuda = create(api().ReleaseCUDAProviderOptions, api().CreateCUDAProviderOptions);
    check(api().UpdateCUDAProviderOptions(cuda.get(), keys.data(), values.data(), keys.size()));
    check(api().SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda.get()));
  } else {
    check(api().SessionOptionsAppendExecutionProvider(options, find_known(provider)->short_name,
                                                      keys.data(), values.data(), keys.size()));
  }
}

}  // namespace

void check_providers(const SessionOptions& session) {
  const auto listed = listed_providers();
  for (const Provider& provider : session.providers) {
    const KnownProvider* known = find_known(provider);
    if (!provider.enabled || (known != nullptr && listed.contains(known->listed))) continue;
    std::string available;
    for (const KnownProvider& other : kProviders) {
      if (!listed.contains(other.listed)) continue;
      available += formatted("{}{}", available.empty() ? "" : ", ", other.name);
    }
    throw Unsupported(formatted(
        "the provider \"{}\" is {}. This build of ONNX Runtime {} has: {}. ORT_LIB_PATH can name "
        "another build",
        provider.name, known == nullptr ? "unknown" : "not available", library().version,
        available));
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
