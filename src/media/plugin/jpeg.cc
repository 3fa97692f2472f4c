#include <array>
#include <cstdio>
#include <memory>
#include <vector>

// clang-format off: each needs what is above it
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "base/error.h"
#include "media/plugin/file_kind.h"
#include "media/plugin/pictures.h"

namespace tokenmill::media {
namespace {

// Encoders write about ten. Each is a pass over the whole image, and may take only a few bytes.
constexpr int kMaxScans = 100;

// libjpeg expects never to be returned to, and keeps all that it must free in `state`.
[[noreturn]] void on_error(j_common_ptr state) {
  if (state->err->msg_code == JWRN_JPEG_EOF) fail_as_cut_off("JPEG");
  std::array<char, JMSG_LENGTH_MAX> message{};
  state->err->format_message(state, message.data());
  fail_as_damaged("JPEG", message.data());
}

// Cameras cause harmless warnings. After these two, libjpeg would paint the rest grey.
void on_warning(j_common_ptr state, int /*level*/) {
  const int code = state->err->msg_code;
  if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER) on_error(state);
}

void on_progress(j_common_ptr state) {
  if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > kMaxScans) {
    fail("the JPEG file is past the limit of {} scans", kMaxScans);
  }
}

// As Pillow does: with no colour profile, and taking the inks as inverted, which is Adobe's way.
void convert_inks(std::span<const uint8_t> cmyk, uint8_t* rgb) {
  for (size_t pixel = 0; pixel < cmyk.size(); pixel += 4) {
    for (size_t ink = 0; ink < 3; ++ink) *rgb++ = (cmyk[pixel + ink] * cmyk[pixel + 3] + 127) / 255;
  }
}

std::string exif_of(const jpeg_decompress_struct& state) {
  for (jpeg_saved_marker_ptr marker = state.marker_list; marker; marker = marker->next) {
    const std::string_view text(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (text.starts_with(kExifPrefix)) return std::string(text);
  }
  return {};
}

}  // namespace

Picture decode_jpeg(std::string_view file) {
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{};
  jpeg_decompress_struct state{};
  state.err = jpeg_std_error(&errors);
  errors.error_exit = on_error;
  errors.emit_message = on_warning;
  progress.progress_monitor = on_progress;
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(
      &state, jpeg_destroy_decompress);
  jpeg_create_decompress(&state);
  state.progress = &progress;
  jpeg_mem_src(&state, reinterpret_cast<const uint8_t*>(file.data()), file.size());
  jpeg_save_markers(&state, JPEG_APP0 + 1, 0xFFFF);
  jpeg_read_header(&state, TRUE);

  Picture picture{Image::blank(state.image_width, state.image_height), exif_of(state)};
  const bool inks = state.out_color_space == JCS_CMYK;
  if (!inks) state.out_color_space = JCS_RGB;
  jpeg_start_decompress(&state);
  std::vector<uint8_t> cmyk(inks ? picture.image.width * 4 : 0);
  for (size_t y = 0; y < picture.image.height; ++y) {
    uint8_t* row = inks ? cmyk.data() : picture.image.at(0, y);
    jpeg_read_scanlines(&state, &row, 1);
    convert_inks(cmyk, picture.image.at(0, y));
  }
  return picture;
}

}  // namespace tokenmill::media
