#include <string>
#include <vector>

#include "base/error.h"
#include "capi/boundary.h"
#include "capi/handles.h"
#include "decode/stop_matcher.h"

using namespace tokenmill;
using namespace tokenmill::capi;

struct OgaTurnOptions {
  std::shared_ptr<const Request> request;
  TurnOptions options = {};
};

OgaResult* OgaCreateRequestOptions(OgaRequestOptions** out) {
  return guarded({REQUIRED(out)}, [&] { *out = new OgaRequestOptions; });
}

void OgaDestroyRequestOptions(OgaRequestOptions* options) { delete options; }

OgaResult* OgaRequestOptionsSetMaxSessionTokens(OgaRequestOptions* options, uint64_t count) {
  return guarded({REQUIRED(options)}, [&] { options->max_session_tokens = count; });
}

OgaResult* OgaRequestBeginTurn(OgaRequest* request, const OgaTurnOptions* options,
                               const int32_t* tokens, uint64_t count, uint64_t* out_turn_id) {
  return guarded({REQUIRED(request), REQUIRED_ARRAY(tokens, count), REQUIRED(out_turn_id)}, [&] {
    if (options && options->request != request->request) {
      fail("the turn options are another request's");
    }
    *out_turn_id =
        request->request->begin_turn({tokens, count}, options ? options->options : TurnOptions());
  });
}

OgaResult* OgaRequestCancelTurn(OgaRequest* request, uint64_t turn_id, bool* out_cancelled) {
  return guarded({REQUIRED(request), REQUIRED(out_cancelled)},
                 [&] { *out_cancelled = request->request->cancel_turn(turn_id); });
}

OgaResult* OgaRequestRewindToStartOfTurn(OgaRequest* request, uint64_t turn_id) {
  return guarded({REQUIRED(request)}, [&] { request->request->rewind_to_start_of_turn(turn_id); });
}

OgaResult* OgaRequestSetDraftTokens(OgaRequest* request, const OgaSequences* tokens) {
  return guarded({REQUIRED(request), REQUIRED(tokens)},
                 [] { fail("the engine takes no draft tokens: its most for a proposal is 0"); });
}

OgaResult* OgaRequestClose(OgaRequest* request) {
  return guarded({REQUIRED(request)}, [&] { request->request->close(); });
}

void OgaDestroyRequest(OgaRequest* request) { destroy(request); }

OgaResult* OgaRequestCreateTurnOptions(OgaRequest* request, OgaTurnOptions** out) {
  return guarded({REQUIRED(request), REQUIRED(out)}, [&] {
    request->request->check_usable();
    *out = new OgaTurnOptions{request->request};
  });
}

void OgaDestroyTurnOptions(OgaTurnOptions* options) { delete options; }

OgaResult* OgaTurnOptionsSetMaxGeneratedTokens(OgaTurnOptions* options, uint64_t count) {
  return guarded({REQUIRED(options)}, [&] { options->options.max_generated_tokens = count; });
}

OgaResult* OgaTurnOptionsSetMinGeneratedTokens(OgaTurnOptions* options, uint64_t count) {
  return guarded({REQUIRED(options)}, [&] { options->options.min_generated_tokens = count; });
}

OgaResult* OgaTurnOptionsSetDoSample(OgaTurnOptions* options, bool value) {
  return guarded({REQUIRED(options)}, [&] { options->options.do_sample = value; });
}

OgaResult* OgaTurnOptionsSetTemperature(OgaTurnOptions* options, float value) {
  return guarded({REQUIRED(options)}, [&] { options->options.temperature = value; });
}

OgaResult* OgaTurnOptionsSetTopK(OgaTurnOptions* options, int32_t value) {
  return guarded({REQUIRED(options)}, [&] { options->options.top_k = value; });
}

OgaResult* OgaTurnOptionsSetTopP(OgaTurnOptions* options, float value) {
  return guarded({REQUIRED(options)}, [&] { options->options.top_p = value; });
}

OgaResult* OgaTurnOptionsSetRepetitionPenalty(OgaTurnOptions* options, float value) {
  return guarded({REQUIRED(options)}, [&] { options->options.repetition_penalty = value; });
}

OgaResult* OgaTurnOptionsSetNoRepeatNgramSize(OgaTurnOptions* options, int32_t value) {
  return guarded({REQUIRED(options)}, [&] { options->options.no_repeat_ngram_size = value; });
}

OgaResult* OgaTurnOptionsSetSeed(OgaTurnOptions* options, uint64_t seed) {
  return guarded({REQUIRED(options)}, [&] { options->options.seed = seed; });
}

OgaResult* OgaTurnOptionsClearSeed(OgaTurnOptions* options) {
  return guarded({REQUIRED(options)}, [&] { options->options.seed.reset(); });
}

OgaResult* OgaTurnOptionsSetStopStrings(OgaTurnOptions* options, const OgaStringArray* strings) {
  return guarded({REQUIRED(options), REQUIRED(strings)}, [&] {
    const std::vector<std::string> stops(strings->strings.begin(), strings->strings.end());
    [[maybe_unused]] const StopMatcher checked(stops);
    options->options.stop_strings = stops;
  });
}

OgaResult* OgaTurnOptionsSetGuidance(OgaTurnOptions* options, const char* type, const char* data) {
  return guarded({REQUIRED(options), REQUIRED(type), REQUIRED(data)},
                 [&] { options->options.guidance = Guidance{type, data}; });
}

OgaResult* OgaTurnOptionsSetDelimitedGuidance(OgaTurnOptions* options, int32_t opening_token,
                                              int32_t closing_token, const char* grammar) {
  return guarded({REQUIRED(options), REQUIRED(grammar)}, [&] {
    if (opening_token == closing_token) {
      fail("the opening and closing tokens are both {}, and should differ", opening_token);
    }
    options->options.guidance = Guidance{"lark_grammar", grammar, {opening_token, closing_token}};
  });
}

OgaResult* OgaTurnOptionsClearGuidance(OgaTurnOptions* options) {
  return guarded({REQUIRED(options)}, [&] { options->options.guidance.reset(); });
}

OgaResult* OgaTurnOptionsReset(OgaTurnOptions* options) {
  return guarded({REQUIRED(options)}, [&] { options->options = {}; });
}
