#pragma once

#include <cstddef>
#include <span>

#include "media/mel_spectrum.h"

namespace tokenmill {

// Whisper's log-mel spectrogram, of one window of sound. One serves many threads.
class WhisperFeatures {
 public:
  static constexpr int kSampleRate = 16000;
  static constexpr size_t kFrameLength = 400;
  static constexpr size_t kHop = 160;

  // Published models have 80 or 128 mels, and a window of 30 seconds.
  WhisperFeatures(size_t mels, size_t seconds);

  size_t mels() const { return spectrum_.filters.size(); }
  size_t window_samples() const { return window_samples_; }
  size_t frames() const { return window_samples_ / kHop; }

  // Fills `features`, which is [mels, frames]. `samples` is cut or padded with silence to a window,
  // and the padding costs no transforms.
  void compute(std::span<const float> samples, std::span<float> features) const;

 private:
  MelSpectrum spectrum_;
  size_t window_samples_;
};

}  // namespace tokenmill
