#include <memory>

#include "capi/boundary.h"
#include "capi/handles.h"

using namespace tokenmill;
using namespace tokenmill::capi;

OgaResult* OgaCreateAdapters(const OgaModel* model, OgaAdapters** out) {
  return guarded({REQUIRED(model), REQUIRED(out)},
                 [&] { *out = new OgaAdapters{std::make_shared<Adapters>(model->model)}; });
}

void OgaDestroyAdapters(OgaAdapters* adapters) { destroy(adapters); }

OgaResult* OgaLoadAdapter(OgaAdapters* adapters, const char* path, const char* name) {
  return guarded({REQUIRED(adapters), REQUIRED(path), REQUIRED(name)},
                 [&] { adapters->adapters->load(path, name); });
}

OgaResult* OgaUnloadAdapter(OgaAdapters* adapters, const char* name) {
  return guarded({REQUIRED(adapters), REQUIRED(name)}, [&] { adapters->adapters->unload(name); });
}

OgaResult* OgaSetActiveAdapter(OgaGenerator* generator, OgaAdapters* adapters, const char* name) {
  return guarded({REQUIRED(generator), REQUIRED(adapters), REQUIRED(name)},
                 [&] { generator->generator.set_active_adapter(adapters->adapters, name); });
}
