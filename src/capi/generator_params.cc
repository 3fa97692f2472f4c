#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "capi/boundary.h"
#include "capi/handles.h"

using namespace tokenmill;
using namespace tokenmill::capi;

OgaResult* OgaCreateGeneratorParams(const OgaModel* model, OgaGeneratorParams** out) {
  return guarded({REQUIRED(model), REQUIRED(out)}, [&] {
    auto params = std::make_shared<GeneratorParams>();
    params->search = model->model->config().search;
    params->speculative = model->model->config().speculative;
    *out = new OgaGeneratorParams{std::move(params)};
  });
}

void OgaDestroyGeneratorParams(OgaGeneratorParams* params) { delete params; }

OgaResult* OgaGeneratorParamsSetSearchNumber(OgaGeneratorParams* params, const char* name,
                                             double value) {
  return guarded({REQUIRED(params), REQUIRED(name)},
                 [&] { params->params->search.set_number(name, value); });
}

OgaResult* OgaGeneratorParamsSetSearchBool(OgaGeneratorParams* params, const char* name,
                                           bool value) {
  return guarded({REQUIRED(params), REQUIRED(name)},
                 [&] { params->params->search.set_bool(name, value); });
}

OgaResult* OgaGeneratorParamsGetSearchNumber(const OgaGeneratorParams* params, const char* name,
                                             double* out) {
  return guarded({REQUIRED(params), REQUIRED(name), REQUIRED(out)},
                 [&] { *out = params->params->search.get_number(name); });
}

OgaResult* OgaGeneratorParamsGetSearchBool(const OgaGeneratorParams* params, const char* name,
                                           bool* out) {
  return guarded({REQUIRED(params), REQUIRED(name), REQUIRED(out)},
                 [&] { *out = params->params->search.get_bool(name); });
}

OgaResult* OgaGeneratorParamsSetGuidance(OgaGeneratorParams* params, const char* type,
                                         const char* data, bool fast_forward) {
  return guarded({REQUIRED(params), REQUIRED(type), REQUIRED(data)}, [&] {
    std::optional<Guidance> guidance;
    if (*type != '\0' || *data != '\0') guidance = Guidance{type, data};
    params->params->guidance = std::move(guidance);
    params->params->fast_forward = fast_forward;
  });
}

OgaResult* OgaGeneratorParamsSetInputIDs(OgaGeneratorParams* params, const int32_t* tokens,
                                         size_t count, size_t length, size_t batch_size) {
  return guarded({REQUIRED(params), REQUIRED_ARRAY(tokens, count)},
                 [&] { params->params->set_prompt({tokens, count}, length, batch_size); });
}

OgaResult* OgaGeneratorParamsSetInputSequences(OgaGeneratorParams* params,
                                               const OgaSequences* sequences) {
  return guarded({REQUIRED(params), REQUIRED(sequences)}, [&] {
    params->params->set_prompt(
        std::vector<std::span<const int32_t>>(sequences->rows.begin(), sequences->rows.end()));
  });
}

OgaResult* OgaGeneratorParamsSetModelInput(OgaGeneratorParams* params, const char* name,
                                           OgaTensor* tensor) {
  return guarded({REQUIRED(params), REQUIRED(name), REQUIRED(tensor)},
                 [&] { params->params->model_inputs[name] = tensor->tensor; });
}

OgaResult* OgaGeneratorParamsSetInputs(OgaGeneratorParams* params, const OgaNamedTensors* tensors) {
  return guarded({REQUIRED(params), REQUIRED(tensors)},
                 [&] { params->params->set_inputs(tensors->tensors); });
}

OgaResult* OgaGeneratorParamsSetWhisperInputFeatures(OgaGeneratorParams* params,
                                                     OgaTensor* features) {
  return guarded({REQUIRED(params), REQUIRED(features)},
                 [&] { params->params->model_inputs["audio_features"] = features->tensor; });
}

// On the CPU this does nothing and never fails, as in GenAI.
OgaResult* OgaGeneratorParamsTryGraphCaptureWithMaxBatchSize(OgaGeneratorParams* params,
                                                             int32_t max_batch_size) {
  return guarded({REQUIRED(params)},
                 [&] { params->params->max_graph_batch = std::max(max_batch_size, 0); });
}
