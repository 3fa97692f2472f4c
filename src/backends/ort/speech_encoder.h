#pragma once

#include <memory>

#include "model/config.h"
#include "model/media_encoder.h"
#include "model/signature.h"

namespace tokenmill::ort {

// Opens the encoder of a Whisper folder. Its memories are for the runner of that decoder.
std::unique_ptr<MediaEncoder> load_speech_encoder(const Config& config, const Signature& decoder);

}  // namespace tokenmill::ort
