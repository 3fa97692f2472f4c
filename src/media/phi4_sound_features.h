#pragma once

#include <cstddef>
#include <span>

#include "media/mel_spectrum.h"

namespace tokenmill {

// Phi-4-multimodal's log filter bank, 100 frames a second. One serves many threads.
class Phi4SoundFeatures {
 public:
  static constexpr int kWideRate = 16000;
  static constexpr int kNarrowRate = 8000;  // a telephone's, which fills only the lower filters
  static constexpr size_t kMels = 80;

  // At one of those rates.
  explicit Phi4SoundFeatures(int rate);

  int rate() const { return rate_; }
  // A clip shorter than a frame is padded to one.
  size_t frames_in(size_t samples) const;
  // Fills the start of `features` with [frames, kMels].
  void compute(std::span<const float> samples, std::span<float> features) const;

 private:
  int rate_;
  MelSpectrum spectrum_;
};

}  // namespace tokenmill
