#include <span>

#include "base/error.h"
#include "capi/boundary.h"
#include "capi/handles.h"

using namespace tokenmill;
using namespace tokenmill::capi;

OgaResult* OgaConfigAddModelData(OgaConfig* config, const char* filename, const void* data,
                                 size_t size) {
  return guarded({REQUIRED(config), REQUIRED(filename), REQUIRED_ARRAY(data, size)}, [&] {
    if (config->config.format == ModelFormat::kCheckpoint) {
      fail("cannot take \"{}\" from memory: {} is a checkpoint, not a GenAI folder", filename,
           config->config.folder.string());
    }
    if (size == 0) fail("the model data for \"{}\" is empty", filename);
    const std::span bytes(static_cast<const std::byte*>(data), size);
    if (!config->config.model_data.emplace(filename, bytes).second) {
      fail("the config already has model data for \"{}\"", filename);
    }
  });
}

OgaResult* OgaConfigRemoveModelData(OgaConfig* config, const char* filename) {
  return guarded({REQUIRED(config), REQUIRED(filename)}, [&] {
    if (config->config.model_data.erase(filename) == 0) {
      fail("the config has no model data for \"{}\"", filename);
    }
  });
}
