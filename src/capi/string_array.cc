#include <string_view>
#include <vector>

#include "base/error.h"
#include "capi/boundary.h"
#include "capi/handles.h"

using namespace tokenmill;
using namespace tokenmill::capi;

OgaResult* OgaCreateStringArray(OgaStringArray** out) {
  return guarded({REQUIRED(out)}, [&] { *out = new OgaStringArray; });
}

OgaResult* OgaCreateStringArrayFromStrings(const char* const* texts, size_t count,
                                           OgaStringArray** out) {
  return guarded({REQUIRED_ARRAY(texts, count), REQUIRED(out)}, [&] {
    const std::vector<std::string_view> list = string_list(texts, count, "texts");
    *out = new OgaStringArray{{list.begin(), list.end()}};
  });
}

void OgaDestroyStringArray(OgaStringArray* array) { delete array; }

OgaResult* OgaStringArrayAddString(OgaStringArray* array, const char* text) {
  return guarded({REQUIRED(array), REQUIRED(text)}, [&] { array->strings.emplace_back(text); });
}

OgaResult* OgaStringArrayGetCount(const OgaStringArray* array, size_t* out) {
  return guarded({REQUIRED(array), REQUIRED(out)}, [&] { *out = array->strings.size(); });
}

OgaResult* OgaStringArrayGetString(const OgaStringArray* array, size_t index, const char** out) {
  return guarded({REQUIRED(array), REQUIRED(out)}, [&] {
    const size_t count = array->strings.size();
    if (index >= count) fail("there is no string {}: the count is {}", index, count);
    *out = array->strings[index].c_str();
  });
}
