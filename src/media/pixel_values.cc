#include "media/pixel_values.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/team.h"

namespace tokenmill {
namespace {

constexpr size_t kChannels = Image::kChannels;

}  // namespace

PixelWriter::PixelWriter(const Normalisation& normalisation) : normalisation_(normalisation) {
  for (size_t channel = 0; channel < kChannels; ++channel) {
    for (size_t byte = 0; byte < values_[channel].size(); ++byte) {
      values_[channel][byte] = value_of(channel, static_cast<float>(byte));
    }
  }
}

size_t PixelWriter::source_of(size_t channel) const {
  return normalisation_.blue_first ? kChannels - 1 - channel : channel;
}

// With the roundings of transformers.
float PixelWriter::value_of(size_t channel, float level) const {
  const auto scaled = static_cast<float>(level * normalisation_.factor);
  return (scaled - normalisation_.mean[channel]) / normalisation_.deviation[channel];
}

void PixelWriter::write(const Image& image, Region region, float* out, size_t plane_stride) const {
  for (size_t y = 0; y < region.height; ++y) {
    for (size_t channel = 0; channel < kChannels; ++channel) {
      const uint8_t* from = image.at(region.x, region.y + y) + source_of(channel);
      float* to = out + channel * plane_stride + y * region.width;
      for (size_t x = 0; x < region.width; ++x) to[x] = values_[channel][from[x * kChannels]];
    }
  }
}

void PixelWriter::write_tiles(const Image& image, size_t side, std::span<float> out,
                              size_t threads) const {
  write_patches(image, {.side = side, .group = 1, .copies = 1}, out, threads);
}

void PixelWriter::write_patches(const Image& image, Patches patches, std::span<float> out,
                                size_t threads) const {
  const size_t side = patches.side;
  const size_t group = patches.group;
  const size_t plane = side * side;
  const size_t count = image.width * image.height / plane;
  const size_t groups_across = image.width / (side * group);
  Team(std::min(threads, count)).for_each(count, [&](size_t patch, size_t) {
    const size_t outer = patch / (group * group);
    const size_t inner = patch % (group * group);
    const size_t x = (outer % groups_across * group + inner % group) * side;
    const size_t y = (outer / groups_across * group + inner / group) * side;
    for (size_t copy = 0; copy < patches.copies; ++copy) {
      float* to = &out[(patch * kChannels * patches.copies + copy) * plane];
      write(image, {x, y, side, side}, to, patches.copies * plane);
    }
  });
}

void PixelWriter::write_overview_and_tiles(const Image& image, size_t side, std::span<float> out,
                                           size_t threads) const {
  const std::vector<float> levels = resize_unrounded(image, side, side, Filter::kBicubic);
  const size_t plane = side * side;
  for (size_t channel = 0; channel < kChannels; ++channel) {
    for (size_t i = 0; i < plane; ++i) {
      out[channel * plane + i] = value_of(channel, levels[i * kChannels + source_of(channel)]);
    }
  }
  write_tiles(image, side, out.subspan(levels.size()), threads);
}

Image on_white(const Image& image, ImageSize canvas, size_t left, size_t top) {
  Image framed = Image::blank(canvas.width, canvas.height, 255);
  for (size_t y = 0; y < image.height; ++y) {
    std::copy_n(image.at(0, y), image.row_bytes(), framed.at(left, top + y));
  }
  return framed;
}

}  // namespace tokenmill
