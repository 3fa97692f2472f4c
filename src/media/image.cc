#include "media/image.h"

#include "base/error.h"
#include "base/os/mapped_file.h"
#include "media/decoders.h"

namespace tokenmill {

Image Image::blank(size_t width, size_t height, uint8_t fill) {
  if (width == 0 || height == 0) fail("an image of {} x {} has no pixels", width, height);
  if (width > kMaxImagePixels / height) {
    fail("an image of {} x {} is past the limit of {} pixels", width, height, kMaxImagePixels);
  }
  return {width, height, std::vector<uint8_t>(width * height * kChannels, fill)};
}

Image decode_image(std::span<const std::byte> bytes, std::string_view name) {
  Image image;
  const media::Status status = media::decoders().decode_image(bytes, image);
  if (!status.empty()) fail("cannot decode {}: {}", name, status);
  return image;
}

Image load_image(const std::filesystem::path& path) {
  return decode_image(MappedFile(path).bytes(), path.string());
}

}  // namespace tokenmill
