#include <memory>

#include "capi/boundary.h"
#include "capi/handles.h"

using namespace tokenmill;
using namespace tokenmill::capi;

OgaResult* OgaCreateGeneratorParams(const OgaModel* model, OgaGeneratorParams** out) {
  return guarded({REQUIRED(model), REQUIRED(out)}, [&] {
    *out = new OgaGeneratorParams{std::make_shared<SearchOptions>(model->model->config().search)};
  });
}

void OgaDestroyGeneratorParams(OgaGeneratorParams* params) { delete params; }

OgaResult* OgaGeneratorParamsSetSearchNumber(OgaGeneratorParams* params, const char* name,
                                             double value) {
  return guarded({REQUIRED(params), REQUIRED(name)},
                 [&] { params->search->set_number(name, value); });
}

OgaResult* OgaGeneratorParamsSetSearchBool(OgaGeneratorParams* params, const char* name,
                                           bool value) {
  return guarded({REQUIRED(params), REQUIRED(name)},
                 [&] { params->search->set_bool(name, value); });
}

OgaResult* OgaGeneratorParamsGetSearchNumber(const OgaGeneratorParams* params, const char* name,
                                             double* out) {
  return guarded({REQUIRED(params), REQUIRED(name), REQUIRED(out)},
                 [&] { *out = params->search->get_number(name); });
}

OgaResult* OgaGeneratorParamsGetSearchBool(const OgaGeneratorParams* params, const char* name,
                                           bool* out) {
  return guarded({REQUIRED(params), REQUIRED(name), REQUIRED(out)},
                 [&] { *out = params->search->get_bool(name); });
}
