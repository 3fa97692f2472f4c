#pragma once

#include <tokenmill.h>

#include <string>

#include "server/job.h"
#include "server/metrics.h"

namespace tokenmill::server {

struct SpeechModel {
  // Answers the form of /v1/audio/transcriptions, or of /v1/audio/translations.
  HttpResponse transcribe(const NamedTexts& form, bool translates, Queue& queue, Metrics& metrics,
                          const IsAbandoned& is_abandoned) const;

  std::string name;
  Tokenmill::Transcriber transcriber;
};

}  // namespace tokenmill::server
