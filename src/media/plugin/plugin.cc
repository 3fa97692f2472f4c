// The plug-in's edge, where exceptions become a Status.

#include <exception>

#include "media/decoders.h"
#include "media/plugin/file_kind.h"
#include "media/plugin/mono_reader.h"
#include "media/plugin/pictures.h"

namespace tokenmill::media {
namespace {

template <class Action>
Status attempt(Action action) noexcept {
  try {
    action();
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

Picture decode_picture(std::string_view file) {
  const std::string_view kind = file_kind(file);
  if (kind == "JPEG") return decode_jpeg(file);
  if (kind == "PNG") return decode_png(file);
  if (kind == "WebP") return decode_webp(file);
  fail_for_kind(file, "JPEG, PNG or WebP");
}

Status decode_upright(std::span<const std::byte> bytes, Image& image) noexcept {
  const std::string_view file(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return attempt([&] { image = upright(decode_picture(file)); });
}

class Stream : public SampleStream {
 public:
  Stream(ByteSource& source, int rate) : reader_(open_sound(Cursor(source)), rate) {}

  int source_rate() const noexcept override { return reader_.source_rate(); }
  std::optional<size_t> length() const noexcept override { return reader_.length(); }
  Status read(std::span<float> samples, size_t& count) noexcept override {
    return attempt([&] { count = reader_.read(samples); });
  }

 private:
  MonoReader reader_;
};

Status open_audio(ByteSource& source, int rate, std::unique_ptr<SampleStream>& stream) noexcept {
  return attempt([&] { stream = std::make_unique<Stream>(source, rate); });
}

constexpr Decoders kDecoders{TOKENMILL_VERSION, decode_upright, open_audio};

}  // namespace

extern "C" [[gnu::visibility("default")]] const Decoders* tokenmill_media_decoders() {
  return &kDecoders;
}

}  // namespace tokenmill::media
