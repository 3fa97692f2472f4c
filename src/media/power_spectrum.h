#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace tokenmill {

// The squared magnitudes of the Fourier transform of real frames. It takes several frames at once,
// one in each lane of a vector, so that no step moves values between lanes.
class PowerSpectrum {
 public:
  static constexpr size_t kLanes = 4;  // the one width that every processor has
  using Lanes [[gnu::vector_size(kLanes * sizeof(float))]] = float;

  // `length` is even, and has no prime factors but 2 and 5.
  explicit PowerSpectrum(size_t length);

  size_t length() const { return length_; }
  size_t bins() const { return length_ / 2 + 1; }

  // Both spans have length() elements, and both are overwritten. The result lies in one of them.
  std::span<const Lanes> compute(std::span<Lanes> frames, std::span<Lanes> scratch) const;

  struct Root {
    float real;
    float imaginary;
  };

 private:
  size_t length_;
  std::vector<Root> roots_;  // exp(-2 pi i k / length)
};

}  // namespace tokenmill
