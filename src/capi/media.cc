#include <span>
#include <string>

#include "base/error.h"
#include "capi/boundary.h"
#include "capi/handles.h"

using namespace tokenmill;
using namespace tokenmill::capi;

namespace {

template <class Load>
auto from_paths(const OgaStringArray& paths, const char* noun, Load load) {
  if (paths.strings.empty()) fail("no {} was given", noun);
  std::vector<std::invoke_result_t<Load, std::string>> loaded;
  loaded.reserve(paths.strings.size());
  for (const std::string& path : paths.strings) loaded.push_back(load(path));
  return loaded;
}

template <class Decode>
auto from_buffers(const void** buffers, const size_t* sizes, size_t count, const char* noun,
                  Decode decode) {
  if (count == 0) fail("no {} was given", noun);
  std::vector<std::invoke_result_t<Decode, std::span<const std::byte>, std::string>> decoded;
  for (size_t index = 0; index < count; ++index) {
    const std::string name = formatted("{} {} of {}", noun, index + 1, count);
    if (buffers[index] == nullptr && sizes[index] > 0) fail("{} is null", name);
    decoded.push_back(decode({static_cast<const std::byte*>(buffers[index]), sizes[index]}, name));
  }
  return decoded;
}

AudioFile load_audio(const std::filesystem::path& path) { return AudioFile(path); }

AudioFile copy_audio(std::span<const std::byte> bytes, const std::string& name) {
  return {bytes, name};
}

}  // namespace

OgaResult* OgaLoadImage(const char* path, OgaImages** out) {
  return guarded({REQUIRED(path), REQUIRED(out)},
                 [&] { *out = new OgaImages{from_paths({{path}}, "image", load_image)}; });
}

OgaResult* OgaLoadImages(const OgaStringArray* paths, OgaImages** out) {
  return guarded({REQUIRED(paths), REQUIRED(out)},
                 [&] { *out = new OgaImages{from_paths(*paths, "image", load_image)}; });
}

OgaResult* OgaLoadImagesFromBuffers(const void** buffers, const size_t* sizes, size_t count,
                                    OgaImages** out) {
  return guarded(
      {REQUIRED_ARRAY(buffers, count), REQUIRED_ARRAY(sizes, count), REQUIRED(out)},
      [&] { *out = new OgaImages{from_buffers(buffers, sizes, count, "image", decode_image)}; });
}

void OgaDestroyImages(OgaImages* images) { delete images; }

OgaResult* OgaLoadAudio(const char* path, OgaAudios** out) {
  return guarded({REQUIRED(path), REQUIRED(out)},
                 [&] { *out = new OgaAudios{from_paths({{path}}, "audio", load_audio)}; });
}

OgaResult* OgaLoadAudios(const OgaStringArray* paths, OgaAudios** out) {
  return guarded({REQUIRED(paths), REQUIRED(out)},
                 [&] { *out = new OgaAudios{from_paths(*paths, "audio", load_audio)}; });
}

OgaResult* OgaLoadAudiosFromBuffers(const void** buffers, const size_t* sizes, size_t count,
                                    OgaAudios** out) {
  return guarded(
      {REQUIRED_ARRAY(buffers, count), REQUIRED_ARRAY(sizes, count), REQUIRED(out)},
      [&] { *out = new OgaAudios{from_buffers(buffers, sizes, count, "audio", copy_audio)}; });
}

void OgaDestroyAudios(OgaAudios* audios) { delete audios; }
