#include "base/error.h"
#include "capi/boundary.h"
#include "capi/handles.h"

using namespace tokenmill;
using namespace tokenmill::capi;

OgaResult* OgaGeneratorParamsSetSpeculativeNumber(OgaGeneratorParams* params, const char* name,
                                                  double value) {
  return guarded({REQUIRED(params), REQUIRED(name)},
                 [&] { params->params->speculative.set_number(name, value); });
}

OgaResult* OgaGeneratorParamsSetSpeculativeBool(OgaGeneratorParams* params, const char* name,
                                                bool value) {
  return guarded({REQUIRED(params), REQUIRED(name)},
                 [&] { params->params->speculative.set_bool(name, value); });
}

OgaResult* OgaGeneratorParamsGetSpeculativeNumber(const OgaGeneratorParams* params,
                                                  const char* name, double* out) {
  return guarded({REQUIRED(params), REQUIRED(name), REQUIRED(out)},
                 [&] { *out = params->params->speculative.get_number(name); });
}

OgaResult* OgaGeneratorParamsGetSpeculativeBool(const OgaGeneratorParams* params, const char* name,
                                                bool* out) {
  return guarded({REQUIRED(params), REQUIRED(name), REQUIRED(out)},
                 [&] { *out = params->params->speculative.get_bool(name); });
}

OgaResult* OgaGenerator_GetSpeculativeStats(const OgaGenerator* generator,
                                            OgaSpeculativeStats** out) {
  return guarded({REQUIRED(generator), REQUIRED(out)},
                 [&] { *out = new OgaSpeculativeStats{generator->generator.speculation_stats()}; });
}

void OgaDestroySpeculativeStats(OgaSpeculativeStats* stats) { delete stats; }

OgaResult* OgaSpeculativeStatsGetCount(const OgaSpeculativeStats* stats, const char* name,
                                       uint64_t* out) {
  return guarded({REQUIRED(stats), REQUIRED(name), REQUIRED(out)},
                 [&] { *out = stats->stats.count(name); });
}

OgaResult* OgaSpeculativeStatsGetNumber(const OgaSpeculativeStats* stats, const char* name,
                                        double* out) {
  return guarded({REQUIRED(stats), REQUIRED(name), REQUIRED(out)},
                 [&] { *out = stats->stats.number(name); });
}

OgaResult* OgaSpeculativeStatsGetBool(const OgaSpeculativeStats* stats, const char* name,
                                      bool* out) {
  return guarded({REQUIRED(stats), REQUIRED(name), REQUIRED(out)},
                 [&] { *out = stats->stats.flag(name); });
}

OgaResult* OgaSpeculativeStatsGetAcceptanceLengthHistogramSize(const OgaSpeculativeStats* stats,
                                                               size_t* out) {
  return guarded({REQUIRED(stats), REQUIRED(out)},
                 [&] { *out = stats->stats.accepted_lengths.size(); });
}

OgaResult* OgaSpeculativeStatsGetAcceptanceLengthCount(const OgaSpeculativeStats* stats,
                                                       size_t length, uint64_t* out) {
  return guarded({REQUIRED(stats), REQUIRED(out)}, [&] {
    const auto& lengths = stats->stats.accepted_lengths;
    if (length >= lengths.size()) {
      fail("the histogram has the lengths 0 to {}, and not {}", lengths.size() - 1, length);
    }
    *out = lengths[length];
  });
}
