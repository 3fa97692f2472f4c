#pragma once

#include "model/config.h"
#include "model/settings.h"
#include "model/speech_encoder.h"

namespace tokenmill {

// As read_checkpoint, for a checkpoint of the type "whisper".
SpeechModel read_whisper_checkpoint(const Config& config, CheckpointWeights weights);

}  // namespace tokenmill
