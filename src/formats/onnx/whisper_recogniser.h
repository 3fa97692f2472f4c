#pragma once

#include "model/config.h"
#include "model/speech_encoder.h"

namespace tokenmill {

// As recognise_decoder, for the two graphs of a GenAI folder of the type "whisper".
SpeechModel recognise_whisper(const Config& config);

}  // namespace tokenmill
