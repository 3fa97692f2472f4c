#include <sndfile.h>

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "media/plugin/sounds.h"

namespace tokenmill::media {
namespace {

Cursor& cursor(void* file) { return *static_cast<Cursor*>(file); }

constexpr SF_VIRTUAL_IO kCalls{
    .get_filelen = [](void* file) -> sf_count_t { return cursor(file).size(); },
    .seek = [](sf_count_t offset, int whence, void* file) -> sf_count_t {
      return cursor(file).seek(offset, whence);
    },
    .read = [](void* bytes, sf_count_t count, void* file) -> sf_count_t {
      return cursor(file).read(bytes, count);
    },
    .write = nullptr,
    .tell = [](void* file) -> sf_count_t { return cursor(file).position(); },
};

class SndfileSound : public Sound {
 public:
  SndfileSound(Cursor file, std::string_view file_kind) : file_(file) {
    kind = file_kind;
    // libsndfile keeps the reason why opening failed in a global.
    static std::mutex opening;
    const std::lock_guard lock(opening);
    SF_VIRTUAL_IO calls = kCalls;
    SF_INFO info{};
    handle_.reset(sf_open_virtual(&calls, SFM_READ, &info, &file_));
    if (!handle_)
      fail("the {} file is cut off, damaged or of a rare kind ({})", kind, sf_strerror(nullptr));
    rate = info.samplerate;
    channels = info.channels;
    frames_left_ = info.frames;
    if (info.frames != SF_COUNT_MAX) frames = info.frames;
    // An Ogg file's length is worked out from the times of its pages.
    frames_are_promised = frames && kind != "Ogg";
  }

  size_t read(std::span<float> interleaved) override {
    // Asked for more than it has, FLAC's decoder would trip over a tag at the end.
    const size_t wanted = std::min<uint64_t>(interleaved.size() / channels, frames_left_);
    const size_t count = sf_readf_float(handle_.get(), interleaved.data(), wanted);
    frames_left_ -= count;
    if (sf_error(handle_.get()) != SF_ERR_NO_ERROR) {
      fail("the {} file is cut off or damaged ({})", kind, sf_strerror(handle_.get()));
    }
    return count;
  }

 private:
  Cursor file_;
  uint64_t frames_left_ = 0;
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> handle_{nullptr, sf_close};
};

}  // namespace

std::unique_ptr<Sound> open_with_sndfile(Cursor file, std::string_view kind) {
  return std::make_unique<SndfileSound>(file, kind);
}

}  // namespace tokenmill::media
