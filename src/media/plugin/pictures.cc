#include "media/plugin/pictures.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "media/plugin/file_kind.h"

namespace tokenmill::media {
namespace {

// EXIF is a TIFF file, and the orientation is among the entries of its first directory.
uint64_t orientation_in(std::string_view exif) {
  constexpr uint64_t kOrientationTag = 0x112, kEntryBytes = 12, kLongType = 4;
  while (exif.starts_with(kExifPrefix)) exif.remove_prefix(kExifPrefix.size());
  const auto number = [&](uint64_t offset, size_t size) -> uint64_t {
    if (offset + size > exif.size()) return 0;
    return (exif.starts_with("II") ? little_endian : big_endian)(exif.substr(offset, size));
  };
  const uint64_t directory = number(4, 4);
  for (uint64_t index = 0; index < number(directory, 2); ++index) {
    const uint64_t entry = directory + 2 + index * kEntryBytes;
    if (number(entry, 2) != kOrientationTag) continue;
    return number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
  }
  return 1;
}

}  // namespace

void flatten(const uint8_t* rgba, Image& image) {
  for (auto out = image.pixels.begin(); out != image.pixels.end(); rgba += 4) {
    const int alpha = rgba[3];
    for (size_t channel = 0; channel < Image::kChannels; ++channel) {
      *out++ = (rgba[channel] * alpha + 255 * (255 - alpha) + 127) / 255;
    }
  }
}

Image upright(Picture picture) {
  const uint64_t orientation = orientation_in(picture.exif);
  if (orientation < 2 || orientation > 8) return std::move(picture.image);
  const Image& stored = picture.image;
  const bool sideways = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image result = sideways ? Image::blank(stored.height, stored.width)
                          : Image::blank(stored.width, stored.height);
  // In bands, so that a turn reads from no more rows than the cache holds.
  constexpr size_t kBand = 64;
  for (size_t left = 0; left < result.width; left += kBand) {
    for (size_t y = 0; y < result.height; ++y) {
      for (size_t x = left; x < std::min(left + kBand, result.width); ++x) {
        const size_t column = sideways ? y : x, row = sideways ? x : y;
        const uint8_t* pixel = stored.at(from_right ? stored.width - 1 - column : column,
                                         from_bottom ? stored.height - 1 - row : row);
        std::memcpy(result.at(x, y), pixel, Image::kChannels);
      }
    }
  }
  return result;
}

}  // namespace tokenmill::media
