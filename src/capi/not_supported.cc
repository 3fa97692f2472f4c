// The exports that exist only so that programs built against GenAI load.

#include "base/error.h"
#include "capi/boundary.h"

namespace {

OgaResult* not_supported(const char* function) noexcept {
  return tokenmill::capi::guarded({},
                                  [&] { tokenmill::fail("{} is not supported yet", function); });
}

}  // namespace

#define FAILS(function, ...) \
  OgaResult* function(__VA_ARGS__) { return not_supported(#function); }
#define GIVES_NOTHING(type, function, ...) \
  type function(__VA_ARGS__) { return static_cast<type>(0); }

// With C linkage, a signature that differs from the header's does not compile.
extern "C" {

GIVES_NOTHING(void, OgaRegisterExecutionProviderLibrary, const char*, const char*)
GIVES_NOTHING(void, OgaUnregisterExecutionProviderLibrary, const char*)
FAILS(OgaCreateConfigFromPackageEp, const char*, const char*, OgaConfig**)
FAILS(OgaConfigSetDecoderProviderOptionsHardwareDeviceType, OgaConfig*, const char*, const char*)
FAILS(OgaConfigSetDecoderProviderOptionsHardwareDeviceId, OgaConfig*, const char*, uint32_t)
FAILS(OgaConfigSetDecoderProviderOptionsHardwareVendorId, OgaConfig*, const char*, uint32_t)
FAILS(OgaConfigClearDecoderProviderOptionsHardwareDeviceType, OgaConfig*, const char*)
FAILS(OgaConfigClearDecoderProviderOptionsHardwareDeviceId, OgaConfig*, const char*)
FAILS(OgaConfigClearDecoderProviderOptionsHardwareVendorId, OgaConfig*, const char*)

FAILS(OgaGeneratorParamsSetGuidance, OgaGeneratorParams*, const char*, const char*, bool)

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

FAILS(OgaCreateEngine, OgaModel*, OgaEngine**)
GIVES_NOTHING(void, OgaDestroyEngine, OgaEngine*)
FAILS(OgaEngineCreateRequest, OgaEngine*, const OgaRequestOptions*, OgaRequest**)
FAILS(OgaEngineHasPendingRequests, OgaEngine*, bool*)
FAILS(OgaEngineRun, OgaEngine*, OgaEngineEventBuffer*)
FAILS(OgaEngineMaxDraftTokensPerProposal, const OgaEngine*, size_t*)
FAILS(OgaEngineGetSpeculativeStats, const OgaEngine*, OgaSpeculativeStats**)
FAILS(OgaEngineGetCapabilities, const OgaEngine*, OgaEngineCapabilities**)
GIVES_NOTHING(void, OgaDestroyEngineCapabilities, OgaEngineCapabilities*)
GIVES_NOTHING(size_t, OgaEngineCapabilitiesGetConfiguredMaxBatchSize, const OgaEngineCapabilities*)
GIVES_NOTHING(size_t, OgaEngineCapabilitiesGetMaxScheduledTokens, const OgaEngineCapabilities*)
GIVES_NOTHING(uint64_t, OgaEngineCapabilitiesGetMaxRequestLength, const OgaEngineCapabilities*)

FAILS(OgaCreateEngineEventBuffer, OgaEngine*, size_t, OgaEngineEventBuffer**)
GIVES_NOTHING(void, OgaDestroyEngineEventBuffer, OgaEngineEventBuffer*)
GIVES_NOTHING(size_t, OgaEngineEventBufferGetCount, const OgaEngineEventBuffer*)
GIVES_NOTHING(const OgaEngineEvent*, OgaEngineEventBufferGet, const OgaEngineEventBuffer*, size_t)
FAILS(OgaEngineEventGetFlags, const OgaEngineEvent*, OgaEngineEventFlags*)
FAILS(OgaEngineEventGetRequest, const OgaEngineEvent*, const OgaRequest**)
FAILS(OgaEngineEventGetTurnId, const OgaEngineEvent*, uint64_t*)
FAILS(OgaEngineEventGetToken, const OgaEngineEvent*, int32_t*)
FAILS(OgaEngineEventGetFinishReason, const OgaEngineEvent*, OgaFinishReason*)
FAILS(OgaEngineEventGetMatchedStopStringIndex, const OgaEngineEvent*, int32_t*)
FAILS(OgaEngineEventGetErrorCode, const OgaEngineEvent*, OgaErrorCode*)
FAILS(OgaEngineEventGetUsage, const OgaEngineEvent*, const OgaTurnUsage**)
FAILS(OgaTurnUsageGetPromptTokens, const OgaTurnUsage*, uint64_t*)
FAILS(OgaTurnUsageGetGeneratedTokens, const OgaTurnUsage*, uint64_t*)
FAILS(OgaTurnUsageGetCachedPromptTokens, const OgaTurnUsage*, uint64_t*)

FAILS(OgaCreateRequestOptions, OgaRequestOptions**)
GIVES_NOTHING(void, OgaDestroyRequestOptions, OgaRequestOptions*)
FAILS(OgaRequestOptionsSetMaxSessionTokens, OgaRequestOptions*, uint64_t)
FAILS(OgaRequestBeginTurn, OgaRequest*, const OgaTurnOptions*, const int32_t*, uint64_t, uint64_t*)
FAILS(OgaRequestCancelTurn, OgaRequest*, uint64_t, bool*)
FAILS(OgaRequestRewindToStartOfTurn, OgaRequest*, uint64_t)
FAILS(OgaRequestSetDraftTokens, OgaRequest*, const OgaSequences*)
FAILS(OgaRequestClose, OgaRequest*)
GIVES_NOTHING(void, OgaDestroyRequest, OgaRequest*)

FAILS(OgaRequestCreateTurnOptions, OgaRequest*, OgaTurnOptions**)
GIVES_NOTHING(void, OgaDestroyTurnOptions, OgaTurnOptions*)
FAILS(OgaTurnOptionsSetMaxGeneratedTokens, OgaTurnOptions*, uint64_t)
FAILS(OgaTurnOptionsSetMinGeneratedTokens, OgaTurnOptions*, uint64_t)
FAILS(OgaTurnOptionsSetDoSample, OgaTurnOptions*, bool)
FAILS(OgaTurnOptionsSetTemperature, OgaTurnOptions*, float)
FAILS(OgaTurnOptionsSetTopK, OgaTurnOptions*, int32_t)
FAILS(OgaTurnOptionsSetTopP, OgaTurnOptions*, float)
FAILS(OgaTurnOptionsSetRepetitionPenalty, OgaTurnOptions*, float)
FAILS(OgaTurnOptionsSetNoRepeatNgramSize, OgaTurnOptions*, int32_t)
FAILS(OgaTurnOptionsSetSeed, OgaTurnOptions*, uint64_t)
FAILS(OgaTurnOptionsClearSeed, OgaTurnOptions*)
FAILS(OgaTurnOptionsSetStopStrings, OgaTurnOptions*, const OgaStringArray*)
FAILS(OgaTurnOptionsSetGuidance, OgaTurnOptions*, const char*, const char*)
FAILS(OgaTurnOptionsSetDelimitedGuidance, OgaTurnOptions*, int32_t, int32_t, const char*)
FAILS(OgaTurnOptionsClearGuidance, OgaTurnOptions*)
FAILS(OgaTurnOptionsReset, OgaTurnOptions*)

}  // extern "C"
