#include "media/whisper_features.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "base/arithmetic.h"

namespace tokenmill {
namespace {

constexpr size_t kLength = WhisperFeatures::kFrameLength;
constexpr size_t kMargin = kLength / 2;  // frames are centred on their times

// Slaney's scale is linear up to 1 kHz, which is 15 mels, and then gains 27 for a factor of 6.4.
double to_mels(double hertz) {
  return hertz < 1000 ? hertz * 0.015 : 15 + 27 * std::log(hertz / 1000) / std::log(6.4);
}

double to_hertz(double mels) {
  return mels < 15 ? mels / 0.015 : 1000 * std::pow(6.4, (mels - 15) / 27);
}

// Triangles of equal area, from 0 to half the rate.
std::vector<MelFilter> slaney_filters(size_t count) {
  std::vector<double> bins(kLength / 2 + 1);
  for (size_t bin = 0; bin < bins.size(); ++bin) {
    bins[bin] = static_cast<double>(bin) * WhisperFeatures::kSampleRate / kLength;
  }
  const double step = to_mels(bins.back()) / static_cast<double>(count + 1);
  const auto corner = [&](size_t index) { return to_hertz(step * static_cast<double>(index)); };
  std::vector<MelFilter> filters(count);
  for (size_t i = 0; i < count; ++i) {
    const double height = 2 / (corner(i + 2) - corner(i));
    filters[i] = MelFilter::triangle(bins, corner(i), corner(i + 1), corner(i + 2), height);
  }
  return filters;
}

std::vector<float> periodic_hann_window() {
  std::vector<float> window(kLength);
  for (size_t i = 0; i < kLength; ++i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / kLength;
    window[i] = static_cast<float>(0.5 - 0.5 * std::cos(angle));
  }
  return window;
}

// A quarter of the common logarithm, plus one.
float level_of(float energy) { return std::log(energy) * (std::numbers::log10e_v<float> / 4) + 1; }

}  // namespace

WhisperFeatures::WhisperFeatures(size_t mels, size_t seconds)
    : spectrum_{PowerSpectrum(kLength), periodic_hann_window(), kHop, slaney_filters(mels)},
      window_samples_(seconds * kSampleRate) {}

void WhisperFeatures::compute(std::span<const float> samples, std::span<float> features) const {
  samples = samples.first(std::min(samples.size(), window_samples_));
  const size_t sounding = std::min(frames(), ceil_div(samples.size() + kMargin + 1, kHop));

  // The window is mirrored at both ends.
  std::vector<float> padded((sounding - 1) * kHop + kLength);
  std::ranges::copy(samples, padded.begin() + kMargin);
  for (size_t i = 0; i < kMargin; ++i) padded[i] = padded[2 * kMargin - i];
  const size_t last = kMargin + window_samples_ - 1;
  for (size_t i = last + 1; i < padded.size(); ++i) padded[i] = padded[2 * last - i];
  spectrum_.compute(padded, features, {.frame = 1, .filter = frames()});

  const auto row = [&](size_t mel) { return features.subspan(mel * frames(), frames()); };
  float loudest = 0;
  for (size_t mel = 0; mel < mels(); ++mel) {
    loudest = std::max(loudest, std::ranges::max(row(mel).first(sounding)));
  }
  const float floor = std::max(loudest * 1e-8F, 1e-10F);
  for (size_t mel = 0; mel < mels(); ++mel) {
    for (float& value : row(mel).first(sounding)) value = level_of(std::max(floor, value));
    std::ranges::fill(row(mel).subspan(sounding), level_of(floor));
  }
}

}  // namespace tokenmill
