#include "media/image.h"

#include "base/error.h"

namespace tokenmill {

Image Image::blank(size_t width, size_t height, uint8_t fill) {
  if (width == 0 || height == 0) fail("an image of {} x {} has no pixels", width, height);
  if (width > kMaxImagePixels / height) {
    fail("an image of {} x {} is past the limit of {} pixels", width, height, kMaxImagePixels);
  }
  return {width, height, std::vector<uint8_t>(width * height * kChannels, fill)};
}

}  // namespace tokenmill
