// libsndfile reads MP3 with this same library, but lets it print warnings, and stops where it
// guessed that a file without a length would end.

#include <mpg123.h>

#include <new>

#include "media/plugin/file_kind.h"
#include "media/plugin/sounds.h"

namespace tokenmill::media {
namespace {

mpg123_ssize_t on_read(void* file, void* bytes, size_t count) {
  return static_cast<Cursor*>(file)->read(bytes, count);
}

off_t on_seek(void* file, off_t offset, int whence) {
  return static_cast<Cursor*>(file)->seek(offset, whence);
}

class Mp3Sound : public Sound {
 public:
  explicit Mp3Sound(Cursor file) : file_(file) {
    kind = "MP3";
    mpg123_handle* handle = handle_.get();
    if (handle == nullptr) throw std::bad_alloc();
    check(mpg123_param(handle, MPG123_ADD_FLAGS,
                       MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_SKIP_ID3V2, 0));
    // Files that were joined have whole tags between their frames.
    check(mpg123_param(handle, MPG123_RESYNC_LIMIT, -1, 0));
    check(mpg123_replace_reader_handle(handle, on_read, on_seek, nullptr));
    check(mpg123_open_handle(handle, &file_));
    long first_rate = 0;
    int first_channels = 0;
    check(mpg123_getformat(handle, &first_rate, &first_channels, nullptr));
    rate = first_rate;
    channels = first_channels;
    // Later frames of another format are converted to the first's.
    check(mpg123_format_none(handle));
    check(mpg123_format(handle, rate, first_channels, MPG123_ENC_FLOAT_32));

    if (const off_t length = mpg123_length(handle); length > 0) frames = length;
    // The encoder's delay is known from the same tag that has the length. Otherwise that is a
    // guess.
    long delay = -1;
    check(mpg123_getstate(handle, MPG123_ENC_DELAY, &delay, nullptr));
    frames_are_promised = frames && delay >= 0;
  }

  size_t read(std::span<float> interleaved) override {
    size_t bytes = 0;
    int result = MPG123_OK;
    while (bytes == 0 && (result == MPG123_OK || result == MPG123_NEW_FORMAT)) {
      result = mpg123_read(handle_.get(), interleaved.data(), interleaved.size_bytes(), &bytes);
    }
    if (result == MPG123_ERR) check(result);
    return bytes / sizeof(float) / channels;
  }

 private:
  void check(int result) const {
    if (result == MPG123_DONE || result == MPG123_NEED_MORE) fail_as_cut_off(kind);
    if (result != MPG123_OK) fail_as_damaged(kind, mpg123_strerror(handle_.get()));
  }

  Cursor file_;
  std::unique_ptr<mpg123_handle, void (*)(mpg123_handle*)> handle_{mpg123_new(nullptr, nullptr),
                                                                   mpg123_delete};
};

}  // namespace

std::unique_ptr<Sound> open_mp3(Cursor file) { return std::make_unique<Mp3Sound>(file); }

}  // namespace tokenmill::media
