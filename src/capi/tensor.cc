#include <algorithm>
#include <memory>
#include <vector>

#include "base/error.h"
#include "capi/boundary.h"
#include "capi/handles.h"

using namespace tokenmill;
using namespace tokenmill::capi;

static_assert(static_cast<int>(ElementType::kBfloat16) == OgaElementType_bfloat16);

OgaResult* OgaCreateTensorFromBuffer(void* data, const int64_t* shape, size_t rank,
                                     OgaElementType type, OgaTensor** out) {
  return guarded({REQUIRED_ARRAY(shape, rank), REQUIRED(out)}, [&] {
    *out = new OgaTensor{std::make_shared<Tensor>(static_cast<ElementType>(type),
                                                  std::vector(shape, shape + rank), data)};
  });
}

void OgaDestroyTensor(OgaTensor* tensor) { delete tensor; }

OgaResult* OgaTensorGetType(OgaTensor* tensor, OgaElementType* out) {
  return guarded({REQUIRED(tensor), REQUIRED(out)},
                 [&] { *out = static_cast<OgaElementType>(tensor->tensor->type()); });
}

OgaResult* OgaTensorGetShapeRank(OgaTensor* tensor, size_t* out) {
  return guarded({REQUIRED(tensor), REQUIRED(out)}, [&] { *out = tensor->tensor->shape().size(); });
}

OgaResult* OgaTensorGetShape(OgaTensor* tensor, int64_t* shape, size_t rank) {
  return guarded({REQUIRED(tensor), REQUIRED_ARRAY(shape, rank)}, [&] {
    const std::vector<int64_t>& actual = tensor->tensor->shape();
    if (rank != actual.size()) fail("the tensor's rank is {}, not {}", actual.size(), rank);
    std::ranges::copy(actual, shape);
  });
}

OgaResult* OgaTensorGetData(OgaTensor* tensor, void** out) {
  return guarded({REQUIRED(tensor), REQUIRED(out)}, [&] { *out = tensor->tensor->data(); });
}
