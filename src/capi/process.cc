#include "backends/ort/plugins.h"
#include "base/log.h"
#include "capi/boundary.h"
#include "engine/plan.h"
#include "formats/hub_cache.h"
#include "tokenmill_c.h"

using namespace tokenmill;
using namespace tokenmill::capi;

namespace {

// For the functions that GenAI gave no result.
void log_failure(OgaResult* result) noexcept {
  if (result == nullptr) return;
  OgaDestroyResult(guarded({}, [&] { tokenmill::log::warning(OgaResultGetError(result)); }));
  OgaDestroyResult(result);
}

}  // namespace

// Nothing needs it: memory goes with the handles, and idle workers cost nothing.
void OgaShutdown() {}

void OgaSetTelemetryEnabled(bool /*enabled*/) {}

OgaResult* OgaSetLogBool(const char* name, bool value) {
  return guarded({REQUIRED(name)}, [&] { tokenmill::log::set_bool(name, value); });
}

OgaResult* OgaSetLogString(const char* name, const char* value) {
  return guarded({REQUIRED(name)}, [&] { tokenmill::log::set_string(name, or_empty(value)); });
}

OgaResult* OgaSetLogCallback(void (*callback)(const char* text, size_t length)) {
  return guarded({}, [&] { tokenmill::log::set_callback(callback); });
}

OgaResult* OgaSetCurrentGpuDeviceId(int device_id) {
  return guarded({}, [&] { set_current_gpu(device_id); });
}

OgaResult* OgaGetCurrentGpuDeviceId(int* out) {
  return guarded({REQUIRED(out)}, [&] { *out = current_gpu(); });
}

OgaResult* TokenmillRegisterProviderLibrary(const char* name, const char* path) {
  return guarded({REQUIRED(name), REQUIRED(path)}, [&] { ort::register_plugin(name, path); });
}

OgaResult* TokenmillUnregisterProviderLibrary(const char* name) {
  return guarded({REQUIRED(name)}, [&] { ort::unregister_plugin(name); });
}

void OgaRegisterExecutionProviderLibrary(const char* name, const char* path) {
  log_failure(TokenmillRegisterProviderLibrary(name, path));
}

void OgaUnregisterExecutionProviderLibrary(const char* name) {
  log_failure(TokenmillUnregisterProviderLibrary(name));
}

const char* TokenmillVersion() { return TOKENMILL_VERSION; }

OgaResult* TokenmillGetHubCacheFolder(const char** path) {
  return guarded({REQUIRED(path)}, [&] { *path = owned_string(hub_cache_folder().string()); });
}
