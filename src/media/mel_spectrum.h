#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "media/power_spectrum.h"

namespace tokenmill {

// A weighted sum of neighbouring bins of a power spectrum.
struct MelFilter {
  // The triangle that is 0 at `left` and `right`, and `height` at `peak`, over bins that lie at the
  // rising `places` on the same scale.
  static MelFilter triangle(std::span<const double> places, double left, double peak, double right,
                            double height);

  size_t first_bin = 0;
  std::vector<float> weights;
};

// Overlapping frames of a sound, to the energy of each in some bands of frequency.
struct MelSpectrum {
  struct Strides {
    size_t frame;
    size_t filter;
  };

  // How many whole frames so many samples hold.
  size_t frames_in(size_t samples) const;
  // Writes energies[frame * strides.frame + filter * strides.filter], for all those frames.
  void compute(std::span<const float> samples, std::span<float> energies, Strides strides) const;

  PowerSpectrum spectrum;
  std::vector<float> window;  // as long as a frame, which is padded to the spectrum's length
  size_t hop;
  std::vector<MelFilter> filters;
  // Each sample first loses this share of the one before it; the first of a frame, of itself.
  float preemphasis = 0;
};

}  // namespace tokenmill
