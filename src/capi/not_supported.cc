// The exports that exist only so that programs built against GenAI load.

#include "base/error.h"
#include "capi/boundary.h"

namespace {

OgaResult* not_supported(const char* function) noexcept {
  return tokenmill::capi::guarded({}, [&] { tokenmill::fail("{} is not supported", function); });
}

}  // namespace

#define FAILS(function, ...) \
  OgaResult* function(__VA_ARGS__) { return not_supported(#function); }
#define GIVES_NOTHING(type, function, ...) \
  type function(__VA_ARGS__) { return static_cast<type>(0); }

// With C linkage, a signature that differs from the header's does not compile.
extern "C" {

FAILS(OgaCreateConfigFromPackageEp, const char*, const char*, OgaConfig**)

FAILS(OgaCreateStreamingProcessor, OgaModel*, OgaStreamingProcessor**)
GIVES_NOTHING(void, OgaDestroyStreamingProcessor, OgaStreamingProcessor*)
FAILS(OgaStreamingProcessorProcess, OgaStreamingProcessor*, const float*, size_t, OgaNamedTensors**)
FAILS(OgaStreamingProcessorFlush, OgaStreamingProcessor*, OgaNamedTensors**)
FAILS(OgaStreamingProcessorSetOption, OgaStreamingProcessor*, const char*, const char*)
FAILS(OgaStreamingProcessorGetOption, const OgaStreamingProcessor*, const char*, const char**)

FAILS(OgaCreateMtpGenerator, const OgaModel*, const OgaModel*, const OgaGeneratorParams*,
      OgaMtpGenerator**)
GIVES_NOTHING(void, OgaDestroyMtpGenerator, OgaMtpGenerator*)
FAILS(OgaMtpGenerator_AppendTokens, OgaMtpGenerator*, const int32_t*, size_t)
FAILS(OgaMtpGenerator_GenerateNextToken, OgaMtpGenerator*)
FAILS(OgaMtpGenerator_Reset, OgaMtpGenerator*)
GIVES_NOTHING(bool, OgaMtpGenerator_IsDone, const OgaMtpGenerator*)
GIVES_NOTHING(const int32_t*, OgaMtpGenerator_GetSequenceData, const OgaMtpGenerator*)
GIVES_NOTHING(size_t, OgaMtpGenerator_GetSequenceCount, const OgaMtpGenerator*)
GIVES_NOTHING(size_t, OgaMtpGenerator_GetForwardCount, const OgaMtpGenerator*)
GIVES_NOTHING(size_t, OgaMtpGenerator_GetAcceptCount, const OgaMtpGenerator*)
GIVES_NOTHING(size_t, OgaMtpGenerator_GetTrialCount, const OgaMtpGenerator*)
FAILS(OgaMtpGenerator_GetSpeculativeStats, const OgaMtpGenerator*, OgaSpeculativeStats**)

}  // extern "C"
