#include <memory>

#include "capi/boundary.h"
#include "capi/handles.h"

using namespace tokenmill::capi;

OgaResult* OgaCreateNamedTensors(OgaNamedTensors** out) {
  return guarded({REQUIRED(out)}, [&] { *out = new OgaNamedTensors; });
}

void OgaDestroyNamedTensors(OgaNamedTensors* tensors) { delete tensors; }

OgaResult* OgaNamedTensorsGet(OgaNamedTensors* tensors, const char* name, OgaTensor** out) {
  return guarded({REQUIRED(tensors), REQUIRED(name), REQUIRED(out)}, [&] {
    const auto found = tensors->tensors.find(name);
    *out = found == tensors->tensors.end() ? nullptr : new OgaTensor{found->second};
  });
}

OgaResult* OgaNamedTensorsSet(OgaNamedTensors* tensors, const char* name, OgaTensor* tensor) {
  return guarded({REQUIRED(tensors), REQUIRED(name), REQUIRED(tensor)},
                 [&] { tensors->tensors[name] = tensor->tensor; });
}

OgaResult* OgaNamedTensorsDelete(OgaNamedTensors* tensors, const char* name) {
  return guarded({REQUIRED(tensors), REQUIRED(name)}, [&] { tensors->tensors.erase(name); });
}

OgaResult* OgaNamedTensorsCount(const OgaNamedTensors* tensors, size_t* out) {
  return guarded({REQUIRED(tensors), REQUIRED(out)}, [&] { *out = tensors->tensors.size(); });
}

OgaResult* OgaNamedTensorsGetNames(const OgaNamedTensors* tensors, OgaStringArray** out) {
  return guarded({REQUIRED(tensors), REQUIRED(out)}, [&] {
    auto names = std::make_unique<OgaStringArray>();
    for (const auto& [name, tensor] : tensors->tensors) names->strings.push_back(name);
    *out = names.release();
  });
}
