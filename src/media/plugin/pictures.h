#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "media/image.h"

namespace tokenmill::media {

// An image as its file stores it, which may be on its side.
struct Picture {
  Image image;
  std::string exif;
};

// Each makes its Image, which checks the limit, before it decodes anything.
Picture decode_jpeg(std::string_view file);
Picture decode_png(std::string_view file);
Picture decode_webp(std::string_view file);

// Fills `image` with as many RGBA pixels, laid over white.
void flatten(const uint8_t* rgba, Image& image);

// Turns and mirrors it as its EXIF says. EXIF that makes no sense says nothing.
Image upright(Picture picture);

inline constexpr std::string_view kExifPrefix{"Exif\0\0", 6};

}  // namespace tokenmill::media
