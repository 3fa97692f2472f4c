// What Tokenmill adds to GenAI's C API. The conventions of ort_genai_c.h hold here too.
#pragma once

#include "ort_genai_c.h"

#ifdef __cplusplus
extern "C" {
#endif

// The library's version, such as "0.1.0". The string is static.
OGA_EXPORT const char* OGA_API_CALL TokenmillVersion(void);

// Describes the model that `config` would load, as an owned JSON object, without loading its
// weights. A model that no backend takes is described too, with the reason.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillInspect(const OgaConfig* config, const char** json);

// The Hugging Face cache in which hub names are looked up, as an owned path. It may not exist yet.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillGetHubCacheFolder(const char** path);

#ifdef __cplusplus
}
#endif
