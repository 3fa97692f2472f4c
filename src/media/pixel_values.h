#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "media/image.h"
#include "media/resize.h"

namespace tokenmill {

struct ImageSize {
  size_t width;
  size_t height;
};

// A channel's byte x stands for (x * factor - mean) / deviation.
struct Normalisation {
  using PerChannel = std::array<float, Image::kChannels>;

  double factor = 1;
  PerChannel mean = {0, 0, 0};
  PerChannel deviation = {1, 1, 1};
  bool blue_first = false;  // in the output, whose order `mean` and `deviation` have
};

// Writes images as a vision encoder takes them: in floats, with a plane for each channel. Where a
// function takes `threads`, the caller may not hold a Team.
class PixelWriter {
 public:
  struct Region {
    size_t x;
    size_t y;
    size_t width;
    size_t height;
  };

  // Qwen-VL's.
  struct Patches {
    size_t side;
    size_t group;   // the patches of a square this many a side are written together
    size_t copies;  // of each plane, since a still image stands for that many frames of a video
  };

  explicit PixelWriter(const Normalisation& normalisation);

  // [channel, y, x], with each channel `plane_stride` after the one before.
  void write(const Image& image, Region region, float* out, size_t plane_stride) const;
  // [row, column, channel, y, x], for an image whose sides are multiples of `side`.
  void write_tiles(const Image& image, size_t side, std::span<float> out, size_t threads) const;
  // [group's row, group's column, row, column, channel, copy, y, x], for one of whole groups.
  void write_patches(const Image& image, Patches patches, std::span<float> out,
                     size_t threads) const;
  // Phi's: before the tiles comes the whole image, resized to one without rounding to bytes.
  void write_overview_and_tiles(const Image& image, size_t side, std::span<float> out,
                                size_t threads) const;

 private:
  size_t source_of(size_t channel) const;
  float value_of(size_t channel, float level) const;

  Normalisation normalisation_;
  std::array<std::array<float, 256>, Image::kChannels> values_;  // of each byte
};

// `image` on a white canvas that holds all of it.
Image on_white(const Image& image, ImageSize canvas, size_t left, size_t top);

}  // namespace tokenmill
