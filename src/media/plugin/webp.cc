#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "media/plugin/file_kind.h"
#include "media/plugin/pictures.h"

namespace tokenmill::media {

// To libwebp's decoder of animations, a still is an animation of one frame.
Picture decode_webp(std::string_view file) {
  if (little_endian(file.substr(4, 4)) + 8 > file.size()) fail_as_cut_off("WebP");
  const WebPData data{reinterpret_cast<const uint8_t*>(file.data()), file.size()};
  int width = 0, height = 0;
  if (!WebPGetInfo(data.bytes, data.size, &width, &height)) fail_as_damaged("WebP", "its header");
  Picture picture{Image::blank(width, height), {}};

  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo canvas{};
  if (!WebPAnimDecoderGetInfo(decoder.get(), &canvas) ||
      canvas.canvas_width != picture.image.width || canvas.canvas_height != picture.image.height) {
    fail_as_damaged("WebP", "its chunks");
  }
  uint8_t* rgba = nullptr;
  if (int time = 0; !WebPAnimDecoderGetNext(decoder.get(), &rgba, &time)) {
    fail_as_damaged("WebP", "its pixels");
  }
  flatten(rgba, picture.image);

  WebPChunkIterator exif{};
  if (WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), "EXIF", 1, &exif)) {
    picture.exif.assign(exif.chunk.bytes, exif.chunk.bytes + exif.chunk.size);
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return picture;
}

}  // namespace tokenmill::media
