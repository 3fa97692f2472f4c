// Shows pixels and samples, which the C ABI keeps to itself, to support/media_probe.py.

#include <string>

#include "media/audio.h"
#include "media/resize.h"

using namespace tokenmill;

namespace {

// Null, or an error that lasts until the thread's next call.
template <class Action>
const char* attempt(Action action) {
  thread_local std::string message;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

using TakeImage = void(const uint8_t* pixels, size_t width, size_t height);
using TakeSamples = void(const float* samples, size_t count);

const char* probe_image(const std::byte* file, size_t size, TakeImage* take) {
  return attempt([&] {
    const Image image = decode_image({file, size}, "the image");
    take(image.pixels.data(), image.width, image.height);
  });
}

const char* probe_resize(const uint8_t* pixels, size_t width, size_t height, size_t new_width,
                         size_t new_height, size_t filter, size_t threads, TakeImage* take) {
  return attempt([&] {
    const Image image{width, height, {pixels, pixels + width * height * Image::kChannels}};
    const Image result = resize(image, new_width, new_height, static_cast<Filter>(filter), threads);
    take(result.pixels.data(), result.width, result.height);
  });
}

// `length` is left alone if it is not known.
const char* probe_audio(const char* path, size_t rate, size_t piece, size_t* length,
                        TakeSamples* take) {
  return attempt([&] {
    AudioReader reader(path, static_cast<int>(rate));
    *length = reader.length().value_or(*length);
    std::vector<float> samples(piece);
    while (const size_t count = reader.read(samples)) take(samples.data(), count);
  });
}
}
#pragma GCC visibility pop
