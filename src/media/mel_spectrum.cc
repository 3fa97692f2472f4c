#include "media/mel_spectrum.h"

#include <algorithm>
#include <array>

namespace tokenmill {

MelFilter MelFilter::triangle(std::span<const double> places, double left, double peak,
                              double right, double height) {
  MelFilter filter{static_cast<size_t>(std::ranges::upper_bound(places, left) - places.begin()),
                   {}};
  for (const double place : places.subspan(filter.first_bin)) {
    if (place >= right) break;
    const double share = std::min((place - left) / (peak - left), (right - place) / (right - peak));
    filter.weights.push_back(static_cast<float>(share * height));
  }
  return filter;
}

size_t MelSpectrum::frames_in(size_t samples) const {
  return samples < window.size() ? 0 : (samples - window.size()) / hop + 1;
}

void MelSpectrum::compute(std::span<const float> samples, std::span<float> energies,
                          Strides strides) const {
  using Lanes = PowerSpectrum::Lanes;
  constexpr size_t kLanes = PowerSpectrum::kLanes;
  std::vector<Lanes> input(spectrum.length());
  std::vector<Lanes> scratch(spectrum.length());
  const size_t frames = frames_in(samples.size());
  for (size_t first = 0; first < frames; first += kLanes) {
    const size_t lanes = std::min(kLanes, frames - first);
    const auto start = [&](size_t lane) { return &samples[(first + lane % lanes) * hop]; };
    const std::array starts{start(0), start(1), start(2), start(3)};
    const auto sample = [&](size_t i) {
      return Lanes{starts[0][i], starts[1][i], starts[2][i], starts[3][i]};
    };
    Lanes previous = sample(0);
    for (size_t i = 0; i < window.size(); ++i) {
      const Lanes current = sample(i);
      input[i] = (current - previous * preemphasis) * window[i];
      previous = current;
    }
    std::ranges::fill(std::span(input).subspan(window.size()), Lanes{});

    const std::span<const Lanes> powers = spectrum.compute(input, scratch);
    for (size_t index = 0; index < filters.size(); ++index) {
      const auto& [first_bin, weights] = filters[index];
      Lanes energy{};
      for (size_t i = 0; i < weights.size(); ++i) energy += powers[first_bin + i] * weights[i];
      for (size_t lane = 0; lane < lanes; ++lane) {
        energies[(first + lane) * strides.frame + index * strides.filter] = energy[lane];
      }
    }
  }
}

}  // namespace tokenmill
