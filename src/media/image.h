#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

namespace tokenmill {

// Above the 108 million of a phone's largest ordinary photo. Such an image takes 384 MB.
constexpr size_t kMaxImagePixels = 128'000'000;

// Rows from the top, with no padding, of pixels that are a byte each of red, green and blue.
struct Image {
  static constexpr size_t kChannels = 3;

  size_t width = 0;
  size_t height = 0;
  std::vector<uint8_t> pixels;

  // Every byte is `fill`. Refuses an empty image, and one of more than kMaxImagePixels.
  static Image blank(size_t width, size_t height, uint8_t fill = 0);

  size_t row_bytes() const { return width * kChannels; }
  uint8_t* at(size_t x, size_t y) { return &pixels[(y * width + x) * kChannels]; }
  const uint8_t* at(size_t x, size_t y) const { return &pixels[(y * width + x) * kChannels]; }

  bool operator==(const Image&) const = default;
};

// A JPEG, PNG or WebP file, known by its contents. As in transformers, it is turned upright, and
// white shows through what is transparent. Errors call it `name`.
Image decode_image(std::span<const std::byte> bytes, std::string_view name);
Image load_image(const std::filesystem::path& path);

}  // namespace tokenmill
