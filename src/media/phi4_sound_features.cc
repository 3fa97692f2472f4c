#include "media/phi4_sound_features.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace tokenmill {
namespace {

constexpr double kHertzPerBin = 31.25;

double to_mels(double hertz) { return 1127 * std::log1p(hertz / 700); }

// Triangles on the mel scale, over as many of the lowest bins as GenAI uses.
std::vector<MelFilter> filters_for(int rate) {
  std::vector<double> bins(rate == Phi4SoundFeatures::kWideRate ? 246 : 127);
  for (size_t bin = 0; bin < bins.size(); ++bin) {
    bins[bin] = to_mels(static_cast<double>(bin) * kHertzPerBin);
  }
  const double step = to_mels(7689) / (Phi4SoundFeatures::kMels + 1);
  std::vector<MelFilter> filters(Phi4SoundFeatures::kMels);
  for (size_t i = 0; i < filters.size(); ++i) {
    const double left = step * static_cast<double>(i);
    filters[i] = MelFilter::triangle(bins, left, left + step, left + 2 * step, 1);
  }
  return filters;
}

// It also brings samples to the scale of 16-bit integers.
std::vector<float> hamming_window(size_t length) {
  std::vector<float> window(length);
  for (size_t i = 0; i < length; ++i) {
    const double turns = static_cast<double>(i) / static_cast<double>(length - 1);
    window[i] = static_cast<float>(32768 * (0.54 - 0.46 * std::cos(2 * std::numbers::pi * turns)));
  }
  return window;
}

}  // namespace

Phi4SoundFeatures::Phi4SoundFeatures(int rate)
    : rate_(rate),
      spectrum_{.spectrum = PowerSpectrum(static_cast<size_t>(rate / kHertzPerBin)),
                .window = hamming_window(rate / 40),
                .hop = static_cast<size_t>(rate / 100),
                .filters = filters_for(rate),
                .preemphasis = 0.97F} {}

size_t Phi4SoundFeatures::frames_in(size_t samples) const {
  return std::max<size_t>(spectrum_.frames_in(samples), 1);
}

void Phi4SoundFeatures::compute(std::span<const float> samples, std::span<float> features) const {
  std::vector<float> one_frame(spectrum_.window.size());
  if (samples.size() < one_frame.size()) {
    std::ranges::copy(samples, one_frame.begin());
    samples = one_frame;
  }
  spectrum_.compute(samples, features, {.frame = kMels, .filter = 1});
  for (float& value : features.first(frames_in(samples.size()) * kMels)) {
    value = std::log(std::max(1.0F, value));
  }
}

}  // namespace tokenmill
