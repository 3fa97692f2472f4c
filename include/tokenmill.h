// C++ wrappers for tokenmill_c.h, which describes each call. Needs C++17.
#pragma once

#include "ort_genai.h"
#include "tokenmill_c.h"

namespace Tokenmill {

inline const char* Version() { return TokenmillVersion(); }

inline OgaString Inspect(const OgaConfig& config) {
  return Oga::detail::Get<const char*>(TokenmillInspect, &config);
}

inline OgaString GetHubCacheFolder() {
  return Oga::detail::Get<const char*>(TokenmillGetHubCacheFolder);
}

}  // namespace Tokenmill
