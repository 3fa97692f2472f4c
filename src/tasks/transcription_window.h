#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/model.h"
#include "engine/sequence.h"
#include "tasks/transcription_tokens.h"

namespace tokenmill {

// What a transcription asks of the model.
struct TranscriptionRequest {
  std::optional<size_t> language;  // among TranscriptionTokens::languages
  bool translate = false;
  std::vector<int32_t> earlier_text;
  int32_t beams = 1;
};

struct WindowText {
  std::vector<int32_t> tokens;  // text and timestamps
  bool ended = false;           // by the model, which had no more to say
};

// Turns one window of sound into tokens. It borrows all that it is given.
class WindowDecoder {
 public:
  // Runs the encoder.
  WindowDecoder(const Model& model, const TranscriptionTokens& tokens,
                const std::shared_ptr<const Tensor>& features, const std::atomic<bool>& cancelled);

  // Nothing if the window has no speech. If it has, a request without a language gets the one
  // heard.
  std::optional<WindowText> decode(TranscriptionRequest& request);

 private:
  Sequence opening(std::span<const int32_t> earlier_text) const;
  std::span<float> score(std::span<Sequence* const> sequences);
  std::span<float> score(Sequence& sequence);
  size_t likeliest_language() const;
  bool goes_on(const Sequence& sequence, std::span<const int32_t> written) const;
  WindowText sample(Sequence sequence, float temperature, float* mean_log_probability = nullptr);
  WindowText search(const Sequence& prompt, int32_t width);
  WindowText without_loop(WindowText text, const Sequence& prompt);

  const Model& model_;
  const TranscriptionTokens& tokens_;
  const std::atomic<bool>& cancelled_;
  std::shared_ptr<const CrossMemory> memory_;
  std::vector<float> logits_;  // of the latest score
};

}  // namespace tokenmill
