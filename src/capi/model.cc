#include <memory>

#include "base/error.h"
#include "capi/boundary.h"
#include "capi/handles.h"
#include "formats/config_files.h"
#include "tokenmill_c.h"

using namespace tokenmill;
using namespace tokenmill::capi;

OgaResult* OgaCreateModel(const char* path, OgaModel** out) {
  return guarded({REQUIRED(path), REQUIRED(out)},
                 [&] { *out = new OgaModel{std::make_shared<Model>(load_config(path))}; });
}

OgaResult* OgaCreateModelFromConfig(const OgaConfig* config, OgaModel** out) {
  return guarded({REQUIRED(config), REQUIRED(out)},
                 [&] { *out = new OgaModel{std::make_shared<Model>(config->config)}; });
}

OgaResult* TokenmillCreateModelWithProgress(const OgaConfig* config,
                                            TokenmillProgressCallback callback, void* context,
                                            OgaModel** out) {
  return guarded({REQUIRED(config), REQUIRED(callback), REQUIRED(out)}, [&] {
    *out = new OgaModel{std::make_shared<Model>(config->config, [=](double share) {
      if (!callback(share, context)) fail("the progress callback cancelled the load");
    })};
  });
}

void OgaDestroyModel(OgaModel* model) { destroy(model); }

OgaResult* OgaModelGetType(const OgaModel* model, const char** out) {
  return guarded({REQUIRED(model), REQUIRED(out)},
                 [&] { *out = owned_string(model->model->config().type); });
}

OgaResult* OgaModelGetDeviceType(const OgaModel* model, const char** out) {
  return guarded({REQUIRED(model), REQUIRED(out)},
                 [&] { *out = owned_string(model->model->device_type()); });
}
