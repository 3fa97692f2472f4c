#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "decode/timestamp_rules.h"
#include "model/config.h"
#include "text/tokenizer.h"

namespace tokenmill {

// The tokens that steer Whisper, all within the model's vocabulary.
struct TranscriptionTokens {
  // From the tokenizer, and the folder's generation_config.json if it has one.
  TranscriptionTokens(const Config& config, const Tokenizer& tokenizer);

  // Such a model's prompt names neither language nor task.
  bool is_english_only() const { return languages.size() == 1; }
  int32_t first_language() const { return start + 1; }

  int32_t start;
  int32_t translate;
  int32_t transcribe;
  int32_t earlier_text;
  int32_t no_speech;
  std::vector<std::string> languages;  // codes, in the order of their tokens
  TimestampRules rules;
};

}  // namespace tokenmill
