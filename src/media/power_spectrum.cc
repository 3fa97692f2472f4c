#include "media/power_spectrum.h"

#include <array>
#include <cmath>
#include <numbers>
#include <utility>

namespace tokenmill {
namespace {

using Lanes = PowerSpectrum::Lanes;
using Root = PowerSpectrum::Root;

struct Complex {
  Lanes real;
  Lanes imaginary;
};

Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imaginary - b.imaginary}; }
Complex operator*(Complex a, float b) { return {a.real * b, a.imaginary * b}; }
Complex operator*(Complex a, Root b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}
Complex conjugate(Complex a) { return {a.real, -a.imaginary}; }
Complex over_i(Complex a) { return {a.imaginary, -a.real}; }

Complex load(const Lanes* values, size_t index) {
  return {values[2 * index], values[2 * index + 1]};
}

void store(Lanes* values, size_t index, Complex value) {
  values[2 * index] = value.real;
  values[2 * index + 1] = value.imaginary;
}

[[gnu::always_inline]] inline std::array<Complex, 2> transform(const std::array<Complex, 2>& x) {
  return {x[0] + x[1], x[0] - x[1]};
}

[[gnu::always_inline]] inline std::array<Complex, 4> transform(const std::array<Complex, 4>& x) {
  const auto [even_sum, even_gap] = transform(std::array{x[0], x[2]});
  const auto [odd_sum, odd_gap] = transform(std::array{x[1], x[3]});
  return {even_sum + odd_sum, even_gap + over_i(odd_gap), even_sum - odd_sum,
          even_gap - over_i(odd_gap)};
}

[[gnu::always_inline]] inline std::array<Complex, 5> transform(const std::array<Complex, 5>& x) {
  // Of one and two fifths of a turn.
  constexpr float kCos1 = 0.309016994F, kSin1 = 0.951056516F;
  constexpr float kCos2 = -0.809016994F, kSin2 = 0.587785252F;
  const auto [outer_sum, outer_gap] = transform(std::array{x[1], x[4]});
  const auto [inner_sum, inner_gap] = transform(std::array{x[2], x[3]});
  const Complex cosines1 = x[0] + outer_sum * kCos1 + inner_sum * kCos2;
  const Complex cosines2 = x[0] + outer_sum * kCos2 + inner_sum * kCos1;
  const Complex sines1 = over_i(outer_gap * kSin1 + inner_gap * kSin2);
  const Complex sines2 = over_i(outer_gap * kSin2 - inner_gap * kSin1);
  return {x[0] + outer_sum + inner_sum, cosines1 + sines1, cosines2 + sines2, cosines2 - sines2,
          cosines1 - sines1};
}

// One of Stockham's passes, which need no reordering at the end. It turns `stride` interleaved
// sequences into Radix times as many, each that much shorter.
template <size_t Radix>
size_t split(std::span<const Root> roots, size_t stride, const Lanes* from, Lanes* to) {
  const size_t gap = roots.size() / 2 / Radix;
  for (size_t start = 0; start < gap; start += stride) {
    for (size_t sequence = 0; sequence < stride; ++sequence) {
      std::array<Complex, Radix> x;
#pragma GCC unroll 5
      for (size_t k = 0; k < Radix; ++k) x[k] = load(from, start + sequence + k * gap);
      const std::array<Complex, Radix> y = transform(x);
      const size_t first = Radix * start + sequence;
      store(to, first, y[0]);
#pragma GCC unroll 4
      for (size_t k = 1; k < Radix; ++k) store(to, first + k * stride, y[k] * roots[2 * k * start]);
    }
  }
  return stride * Radix;
}

}  // namespace

PowerSpectrum::PowerSpectrum(size_t length) : length_(length), roots_(length) {
  for (size_t k = 0; k < length; ++k) {
    const double angle =
        -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(length);
    roots_[k] = {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
  }
}

std::span<const Lanes> PowerSpectrum::compute(std::span<Lanes> frames,
                                              std::span<Lanes> scratch) const {
  // Pairs of samples are taken for complex numbers, which halves the transform.
  const size_t half = length_ / 2;
  Lanes* from = frames.data();
  Lanes* to = scratch.data();
  for (size_t stride = 1; stride < half; std::swap(from, to)) {
    const size_t rest = half / stride;
    const auto pass = rest % 4 == 0 ? split<4> : rest % 5 == 0 ? split<5> : split<2>;
    stride = pass(roots_, stride, from, to);
  }
  // The even samples' transform and the odd ones' are then told apart by their symmetry.
  for (size_t bin = 0; bin <= half / 2; ++bin) {
    const Complex here = load(from, bin);
    const Complex mirrored = conjugate(load(from, bin == 0 ? 0 : half - bin));
    const auto [low, high] =
        transform(std::array{here + mirrored, over_i(here - mirrored) * roots_[bin]});
    to[bin] = (low.real * low.real + low.imaginary * low.imaginary) * 0.25F;
    to[half - bin] = (high.real * high.real + high.imaginary * high.imaginary) * 0.25F;
  }
  return {to, bins()};
}

}  // namespace tokenmill
