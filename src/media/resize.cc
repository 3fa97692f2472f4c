#include "media/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>
#include <type_traits>

#include "base/arithmetic.h"
#include "base/os/processor.h"
#include "base/team.h"

namespace tokenmill {
namespace {

// A byte, two bits for weights that overshoot, and these fill an int32.
constexpr int kFractionBits = 22;
constexpr size_t kChannels = Image::kChannels;

double sinc(double x) {
  if (x == 0) return 1;
  x *= std::numbers::pi;
  return std::sin(x) / x;
}

double radius_of(Filter filter) {
  return filter == Filter::kLanczos ? 3 : filter == Filter::kBicubic ? 2 : 1;
}

double response(Filter filter, double x) {
  x = std::abs(x);
  if (x >= radius_of(filter)) return 0;
  if (filter == Filter::kLanczos) return sinc(x) * sinc(x / 3);
  if (filter == Filter::kBilinear) return 1 - x;
  // Keys' cubic, with a = -0.5.
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
}

// How each output along one axis mixes a run of inputs. Integer weights are in fixed point.
template <class Weight>
class Taps {
 public:
  Taps(size_t inputs, size_t outputs, Filter filter) {
    // Pillow has the input's size as a float.
    const double scale = static_cast<float>(inputs) / static_cast<double>(outputs);
    const double stretch = std::max(scale, 1.0);
    const double radius = radius_of(filter) * stretch;
    std::vector<double> exact;
    for (size_t output = 0; output < outputs; ++output) {
      const double centre = (output + 0.5) * scale;
      const auto first = static_cast<size_t>(std::max(centre - radius + 0.5, 0.0));
      const size_t end = std::min(static_cast<size_t>(std::floor(centre + radius + 0.5)), inputs);
      exact.clear();
      for (size_t input = first; input < end; ++input) {
        exact.push_back(response(filter, (input - centre + 0.5) * (1 / stretch)));
      }
      const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
      for (const double weight : exact) {
        if constexpr (std::is_integral_v<Weight>) {
          weights_.push_back(std::lround(weight / total * (1 << kFractionBits)));
        } else {
          weights_.push_back(weight / total);
        }
      }
      firsts_.push_back(first);
      bounds_.push_back(weights_.size());
    }
  }

  size_t first(size_t output) const { return firsts_[output]; }
  std::span<const Weight> weights(size_t output) const {
    return {weights_.data() + bounds_[output], weights_.data() + bounds_[output + 1]};
  }

 private:
  std::vector<size_t> firsts_;
  std::vector<size_t> bounds_{0};
  std::vector<Weight> weights_;
};

// Both passes come down to this: `out` is a weighted sum of lines that lie `stride` apart.
struct Mix {
  const uint8_t* lines;
  size_t stride;
  std::span<const int32_t> weights;
  std::span<uint8_t> out;
};

template <size_t kBytes>
[[gnu::always_inline]] inline void mix_at(const Mix& mix, size_t offset) {
  std::array<int32_t, kBytes> sums;
  sums.fill(1 << (kFractionBits - 1));
  const uint8_t* line = mix.lines + offset;
  for (const int32_t weight : mix.weights) {
    for (size_t i = 0; i < kBytes; ++i) sums[i] += line[i] * weight;
    line += mix.stride;
  }
  uint8_t* out = &mix.out[offset];
  for (size_t i = 0; i < kBytes; ++i) out[i] = std::clamp(sums[i] >> kFractionBits, 0, 255);
}

// One AVX2 vector of bytes, whose sums stay in four registers.
constexpr size_t kBlock = 32;

[[gnu::always_inline]] inline void mix_blocks(const Mix& mix) {
  size_t offset = 0;
  for (; offset + kBlock <= mix.out.size(); offset += kBlock) mix_at<kBlock>(mix, offset);
  for (; offset < mix.out.size(); ++offset) mix_at<1>(mix, offset);
}

#if defined(__x86_64__)
[[gnu::target("avx2")]] void mix_with_avx2(const Mix& mix) { mix_blocks(mix); }
#endif

void mix_lines(const Mix& mix) {
#if defined(__x86_64__)
  static const bool avx2 = has_avx2();
  if (avx2) return mix_with_avx2(mix);
#endif
  mix_blocks(mix);
}

Image with_height(const Image& image, size_t height, Filter filter, Team& team) {
  Image result = Image::blank(image.width, height);
  const Taps<int32_t> taps(image.height, height, filter);
  const size_t stride = image.row_bytes();
  team.for_each(height, [&](size_t y, size_t) {
    mix_lines({image.at(0, taps.first(y)), stride, taps.weights(y), {result.at(0, y), stride}});
  });
  return result;
}

// Turns a strip of rows on its side, so that its columns are lines to mix.
Image with_width(const Image& image, size_t width, Filter filter, Team& team) {
  Image result = Image::blank(width, image.height);
  const Taps<int32_t> taps(image.width, width, filter);
  std::vector<std::vector<uint8_t>> strips(team.size());
  team.for_each(ceil_div(image.height, kBlock), [&](size_t strip, size_t worker) {
    const size_t top = strip * kBlock;
    const size_t rows = std::min(kBlock, image.height - top);
    const size_t stride = rows * kChannels;
    strips[worker].resize((image.width + width) * stride);
    uint8_t* const before = strips[worker].data();
    uint8_t* const after = before + image.width * stride;
    const auto turn = [](const uint8_t* from, size_t from_stride, uint8_t* to, size_t to_stride,
                         size_t lines, size_t length) {
      for (size_t line = 0; line < lines; ++line, from += from_stride, to += kChannels) {
        for (size_t i = 0; i < length; ++i) {
          std::memcpy(to + i * to_stride, from + i * kChannels, kChannels);
        }
      }
    };
    turn(image.at(0, top), image.row_bytes(), before, stride, rows, image.width);
    for (size_t x = 0; x < width; ++x) {
      const std::span out(after + x * stride, stride);
      mix_lines({before + taps.first(x) * stride, stride, taps.weights(x), out});
    }
    turn(after, stride, result.at(0, top), result.row_bytes(), width, rows);
  });
  return result;
}

// Pillow adds up the steps, and where they land on a boundary its rounding shows.
std::vector<size_t> nearest_inputs(size_t inputs, size_t outputs) {
  const double step = static_cast<float>(inputs) / static_cast<double>(outputs);
  std::vector<size_t> nearest(outputs);
  double position = step / 2;
  for (size_t& input : nearest) {
    input = std::min(static_cast<size_t>(position), inputs - 1);
    position += step;
  }
  return nearest;
}

Image resize_to_nearest(const Image& image, size_t width, size_t height) {
  Image result = Image::blank(width, height);
  const std::vector<size_t> columns = nearest_inputs(image.width, width);
  uint8_t* out = result.pixels.data();
  for (const size_t y : nearest_inputs(image.height, height)) {
    for (const size_t x : columns) out = std::copy_n(image.at(x, y), kChannels, out);
  }
  return result;
}

// Each pass rounds to bytes, so their order shows. This is the choice of Pillow 13.
bool height_goes_first(const Image& image, size_t width, size_t height) {
  return height < image.height && image.height + 2 * width > height + 2 * image.width;
}

}  // namespace

Image resize(const Image& image, size_t width, size_t height, Filter filter, size_t threads) {
  if (width == image.width && height == image.height) return image;
  if (filter == Filter::kNearest) return resize_to_nearest(image, width, height);
  Team team(threads);
  if (width == image.width) return with_height(image, height, filter, team);
  if (height == image.height) return with_width(image, width, filter, team);
  if (height_goes_first(image, width, height)) {
    return with_width(with_height(image, height, filter, team), width, filter, team);
  }
  return with_height(with_width(image, width, filter, team), height, filter, team);
}

Image resize_width_first(const Image& image, size_t width, size_t height, Filter filter,
                         size_t threads) {
  if (!height_goes_first(image, width, height))
    return resize(image, width, height, filter, threads);
  return resize(resize(image, width, image.height, filter, threads), width, height, filter,
                threads);
}

std::vector<float> resize_unrounded(const Image& image, size_t width, size_t height,
                                    Filter filter) {
  if (filter == Filter::kNearest) {
    const Image nearest = resize_to_nearest(image, width, height);
    return {nearest.pixels.begin(), nearest.pixels.end()};
  }
  const Taps<float> down(image.height, height, filter);
  const Taps<float> across(image.width, width, filter);
  std::vector<float> result(width * height * kChannels);
  std::vector<float> line(image.row_bytes());
  for (size_t y = 0; y < height; ++y) {
    std::ranges::fill(line, 0.0F);
    const uint8_t* row = image.at(0, down.first(y));
    for (const float weight : down.weights(y)) {
      for (size_t i = 0; i < line.size(); ++i) line[i] += row[i] * weight;
      row += line.size();
    }
    for (size_t x = 0; x < width; ++x) {
      std::array<float, kChannels> sums{};
      const float* level = &line[across.first(x) * kChannels];
      for (const float weight : across.weights(x)) {
        for (float& sum : sums) sum += *level++ * weight;
      }
      std::ranges::copy(sums, &result[(y * width + x) * kChannels]);
    }
  }
  return result;
}

}  // namespace tokenmill
