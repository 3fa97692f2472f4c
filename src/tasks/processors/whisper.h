#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/tensor.h"
#include "media/audio.h"
#include "media/whisper_features.h"
#include "model/config.h"
#include "text/tokenizer.h"

namespace tokenmill {

// A batch, with a row for each sound. Its prompts hold no tags.
class WhisperProcessor {
 public:
  // Borrows the tokenizer.
  WhisperProcessor(const Config& config, const Tokenizer& tokenizer);

  // Takes a prompt for each sound, or one for all.
  NamedTensors process(std::span<const std::string_view> prompts,
                       std::span<const AudioFile> sounds) const;

 private:
  const Tokenizer& tokenizer_;
  WhisperFeatures features_;
  int32_t pad_token_;
};

}  // namespace tokenmill
