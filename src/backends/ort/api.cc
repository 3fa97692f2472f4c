#include "backends/ort/api.h"

#include <charconv>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "base/error.h"
#include "base/os/environment.h"
#include "base/os/shared_library.h"

namespace tokenmill::ort {
namespace {

// That of ONNX Runtime 1.18, the first to take external weights from memory.
constexpr uint32_t kApiVersion = 18;
constexpr uint32_t kPluginApiVersion = 22;

// The name in Microsoft's packages and our build tree, then the soname. Our NuGet packages use the
// third, so that an application's own copy is never overwritten, and comes first.
constexpr const char* kFileNames[] = {"libonnxruntime.so", "libonnxruntime.so.1",
                                      "libtokenmill-onnxruntime.so"};

void check(const OrtApi& api, OrtStatus* status) {
  if (status == nullptr) return;
  const Owned<OrtStatus> owned(status, api.ReleaseStatus);
  fail("ONNX Runtime: {}", api.GetErrorMessage(status));
}

SharedLibrary find_library() {
  if (const auto path = environment_variable("ORT_LIB_PATH")) {
    try {
      return SharedLibrary(*path);
    } catch (const Error& error) {
      fail("ORT_LIB_PATH is \"{}\": {}", *path, error.what());
    }
  }
  const std::filesystem::path folder = own_library_folder();
  for (const char* name : kFileNames) {
    // Links are resolved because ONNX Runtime looks for its providers beside the name it was given.
    std::error_code missing;
    const std::filesystem::path path = canonical(folder / name, missing);
    if (!missing) return SharedLibrary(path);
  }
  try {
    return SharedLibrary(kFileNames[1]);
  } catch (const Error&) {
    return SharedLibrary(kFileNames[0]);
  }
}

// Read from "1.32.0", since asking for a version of the API that it lacks makes it print.
uint32_t newest_api(std::string_view version) {
  uint32_t minor = 0;
  if (version.starts_with("1.")) {
    std::from_chars(version.data() + 2, version.data() + version.size(), minor);
  }
  return minor;
}

Library load() {
  // Only this stops the upload that comes with a new environment, before the API's switch applies.
  set_environment_default("ORT_DISABLE_TELEMETRY", "1");
  const OrtApiBase* base = find_library().function<decltype(OrtGetApiBase)>("OrtGetApiBase")();
  Library library{.api = base->GetApi(kApiVersion), .version = base->GetVersionString()};
  if (library.api == nullptr) {
    fail("its version is {}, and should be 1.{} or later", library.version, kApiVersion);
  }
  if (newest_api(library.version) >= kPluginApiVersion) {
    library.plugin_api = base->GetApi(kPluginApiVersion);
  }
  // These last as long as the process. The environment is a counted singleton, which the host may
  // be using too.
  const OrtApi& api = *library.api;
  check(api, api.CreateEnv(ORT_LOGGING_LEVEL_ERROR, "tokenmill", &library.environment));
  check(api, api.DisableTelemetryEvents(library.environment));
  check(api, api.CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &library.host_memory));
  return library;
}

}  // namespace

const Library& library() {
  try {
    static const Library& loaded = *new Library(load());
    return loaded;
  } catch (const Error& error) {
    throw Unsupported(formatted(
        "ONNX Runtime could not be loaded ({}). Put {} in {}, or set ORT_LIB_PATH to that file; "
        "the Python package onnxruntime has one in its folder capi",
        error.what(), kFileNames[0], own_library_folder().string()));
  }
}

void check(OrtStatus* status) { check(api(), status); }

Pairs::Pairs(const std::map<std::string, std::string>& options) {
  for (const auto& [key, value] : options) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
}

}  // namespace tokenmill::ort
