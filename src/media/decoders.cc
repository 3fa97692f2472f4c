#include "media/decoders.h"

#include "base/error.h"
#include "base/os/environment.h"
#include "base/os/shared_library.h"

namespace tokenmill::media {
namespace {

const Decoders& load_plugin() {
  const std::filesystem::path path = environment_variable("TOKENMILL_MEDIA_LIB")
                                         .value_or(own_library_folder() / "libtokenmill-media.so");
  try {
    const Decoders& found = *SharedLibrary(path).function<GetDecoders>(kGetDecoders)();
    if (std::string_view(found.version) != TOKENMILL_VERSION) {
      fail("it is of version {}, and the library of {}", found.version, TOKENMILL_VERSION);
    }
    return found;
  } catch (const Error& error) {
    fail(
        "images and audio need the media plug-in, which could not be loaded ({}). Put "
        "libtokenmill-media.so and its libraries beside the library, or set TOKENMILL_MEDIA_LIB to "
        "its path",
        error.what());
  }
}

}  // namespace

const Decoders& decoders() {
  static const Decoders& loaded = load_plugin();
  return loaded;
}

}  // namespace tokenmill::media
