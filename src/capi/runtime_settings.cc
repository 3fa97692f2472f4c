#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/format.h"
#include "base/log.h"
#include "capi/boundary.h"
#include "capi/handles.h"
#include "formats/config_files.h"

using namespace tokenmill;
using namespace tokenmill::capi;

struct OgaRuntimeSettings {
  void* dawn_table = nullptr;
};

namespace {

// The name of the handle, and of the WebGPU provider's option that takes its address.
constexpr const char* kDawnTable = "dawnProcTable";

}  // namespace

OgaResult* OgaCreateRuntimeSettings(OgaRuntimeSettings** out) {
  return guarded({REQUIRED(out)}, [&] { *out = new OgaRuntimeSettings; });
}

void OgaDestroyRuntimeSettings(OgaRuntimeSettings* settings) { delete settings; }

OgaResult* OgaRuntimeSettingsSetHandle(OgaRuntimeSettings* settings, const char* name,
                                       void* handle) {
  return guarded({REQUIRED(settings), REQUIRED(name)}, [&] {
    if (std::string_view(name) == kDawnTable) {
      settings->dawn_table = handle;
    } else {
      tokenmill::log::warning(
          formatted("\"{}\" is an unknown runtime handle, and is ignored", name));
    }
  });
}

OgaResult* OgaCreateModelWithRuntimeSettings(const char* path, const OgaRuntimeSettings* settings,
                                             OgaModel** out) {
  return guarded({REQUIRED(path), REQUIRED(out)}, [&] {
    Config config = load_config(path);
    if (settings != nullptr && settings->dawn_table != nullptr) {
      const auto address = reinterpret_cast<uintptr_t>(settings->dawn_table);
      config.decoder.session_options.set_provider_option("webgpu", kDawnTable,
                                                         std::to_string(address));
    }
    *out = new OgaModel{std::make_shared<Model>(std::move(config))};
  });
}
