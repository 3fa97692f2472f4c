// An ONNX Runtime that prints the options it is given. It claims to have CUDA and QNN, and leaves
// all the work to the CPU provider of the real one, which SPY_REAL_RUNTIME names.

#include <onnxruntime_c_api.h>

#include <iostream>

#include "base/os/environment.h"
#include "base/os/shared_library.h"

namespace {

const OrtApiBase& real() {
  static const tokenmill::SharedLibrary library(
      *tokenmill::environment_variable("SPY_REAL_RUNTIME"));
  return *library.function<decltype(OrtGetApiBase)>("OrtGetApiBase")();
}

template <class... Args>
OrtStatus* report(const char* function, const Args&... args) {
  std::cerr << "spy: " << function;
  ((std::cerr << ' ' << args), ...);
  std::cerr << '\n';
  return nullptr;
}

OrtStatus* report_pairs(const char* provider, const char* const* keys, const char* const* values,
                        size_t count) {
  for (size_t index = 0; index < count; ++index) report(provider, keys[index], values[index]);
  return nullptr;
}

// Prints a call's arguments after the first, in place of making it.
#define REPORT(function) \
  api.function = [](auto*, auto... args) noexcept { return report(#function, args...); }

void claim_providers(OrtApi& api) {
  api.GetAvailableProviders = [](char*** names, int* count) noexcept -> OrtStatus* {
    static const char* listed[] = {"CUDAExecutionProvider", "QNNExecutionProvider",
                                   "CPUExecutionProvider"};
    *names = const_cast<char**>(listed);
    *count = std::size(listed);
    return nullptr;
  };
  api.ReleaseAvailableProviders = [](auto...) noexcept -> OrtStatus* { return nullptr; };
  api.CreateCUDAProviderOptions = [](auto...) noexcept -> OrtStatus* { return nullptr; };
  api.UpdateCUDAProviderOptions = [](auto*, auto... pairs) noexcept {
    return report_pairs("CUDA", pairs...);
  };
  api.SessionOptionsAppendExecutionProvider_CUDA_V2 = [](auto...) noexcept {
    return report("append", "CUDA");
  };
  api.SessionOptionsAppendExecutionProvider = [](auto*, const char* name, auto... pairs) noexcept {
    report_pairs(name, pairs...);
    return report("append", name);
  };
}

const OrtApi* get_api(uint32_t version) noexcept {
  if (tokenmill::environment_variable("SPY_IS_OLD")) return nullptr;
  report("ORT_DISABLE_TELEMETRY",
         tokenmill::environment_variable("ORT_DISABLE_TELEMETRY").value_or(""));
  // Whatever that was, the real one is kept quiet.
  tokenmill::set_environment_default("ORT_DISABLE_TELEMETRY", "1");
  static OrtApi api = *real().GetApi(version);
  claim_providers(api);
  REPORT(DisableTelemetryEvents);
  REPORT(SetIntraOpNumThreads);
  REPORT(SetInterOpNumThreads);
  REPORT(SetSessionGraphOptimizationLevel);
  REPORT(DisableCpuMemArena);
  REPORT(DisableMemPattern);
  REPORT(SetSessionLogId);
  REPORT(SetSessionLogSeverityLevel);
  REPORT(SetSessionLogVerbosityLevel);
  REPORT(EnableProfiling);
  REPORT(RegisterCustomOpsLibrary_V2);
  REPORT(AddSessionConfigEntry);
  REPORT(AddRunConfigEntry);
  return &api;
}

}  // namespace

[[gnu::visibility("default")]] const OrtApiBase* OrtGetApiBase() noexcept {
  static const OrtApiBase base{get_api, []() noexcept { return "0.0-spy"; }};
  return &base;
}
