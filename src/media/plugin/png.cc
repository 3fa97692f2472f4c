#include <png.h>

#include <cstring>
#include <new>
#include <vector>

#include "media/plugin/file_kind.h"
#include "media/plugin/pictures.h"

namespace tokenmill::media {
namespace {

// libpng expects never to be returned to, and keeps all that it must free in its structs.
[[noreturn]] void on_error(png_structp, const char* message) { fail_as_damaged("PNG", message); }

void on_warning(png_structp, const char*) {}

void on_read(png_structp png, uint8_t* bytes, size_t count) {
  auto& unread = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > unread.size()) fail_as_cut_off("PNG");
  std::memcpy(bytes, unread.data(), count);
  unread.remove_prefix(count);
}

struct Structs {
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, on_error, on_warning);
  png_infop info = png_create_info_struct(png);
  ~Structs() { png_destroy_read_struct(&png, &info, nullptr); }
};

// Text and colour profiles are compressed, and could unpack to gigabytes.
void skip_all_metadata_but_exif(png_structp png) {
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                              reinterpret_cast<const uint8_t*>("eXIf"), 1);
}

}  // namespace

Picture decode_png(std::string_view file) {
  const Structs structs;
  const auto [png, info] = std::pair(structs.png, structs.info);
  if (info == nullptr) throw std::bad_alloc();
  png_set_read_fn(png, &file, on_read);
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  skip_all_metadata_but_exif(png);
  png_read_info(png, info);

  Picture picture;
  Image& image = picture.image;
  image = Image::blank(png_get_image_width(png, info), png_get_image_height(png, info));
  png_set_expand(png);
  png_set_strip_16(png);
  png_set_gray_to_rgb(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  const bool alpha = png_get_channels(png, info) == 4;
  std::vector<uint8_t> rgba(alpha ? image.width * image.height * 4 : 0);
  for (int pass = 0; pass < passes; ++pass) {
    for (size_t y = 0; y < image.height; ++y) {
      png_read_row(png, alpha ? &rgba[y * image.width * 4] : image.at(0, y), nullptr);
    }
  }
  if (alpha) flatten(rgba.data(), image);

  png_read_end(png, info);
  uint8_t* exif = nullptr;
  if (png_uint_32 size = 0; png_get_eXIf_1(png, info, &size, &exif) != 0) {
    picture.exif.assign(exif, exif + size);
  }
  return picture;
}

}  // namespace tokenmill::media
