// What the sanitizers should see of decoding. The Python tests beside this compare with Pillow and
// soundfile.

#include <gtest/gtest.h>

#include <string>

#include "media/audio.h"
#include "media/resize.h"
#include "support/expect_error.h"
#include "support/temporary_folder.h"

namespace tokenmill {
namespace {

std::string little_endian(uint32_t value, size_t size) {
  std::string bytes;
  for (; bytes.size() < size; value >>= 8) bytes += static_cast<char>(value);
  return bytes;
}

// At 8 kHz, with a ramp on the left and silence on the right.
std::string stereo_wav(uint32_t frames) {
  std::string file = "RIFF" + little_endian(36 + 4 * frames, 4) + "WAVEfmt " + little_endian(16, 4);
  file += little_endian(1, 2) + little_endian(2, 2) + little_endian(8000, 4);
  file += little_endian(32000, 4) + little_endian(4, 2) + little_endian(16, 2);
  file += "data" + little_endian(4 * frames, 4);
  for (uint32_t frame = 0; frame < frames; ++frame) file += little_endian(frame % 1000, 4);
  return file;
}

std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

TEST(AudioFile, GivesTheWholeClipOrItsStart) {
  const AudioFile file(bytes_of(stereo_wav(70'000)), "ramp");
  EXPECT_EQ(file.source_rate(), 8000);
  const std::vector<float> whole = file.samples(8000, SIZE_MAX);
  ASSERT_EQ(whole.size(), 70'000);
  EXPECT_EQ(whole.back(), 999.0f / 65536);
  EXPECT_EQ(file.samples(8000, 10), std::vector(whole.begin(), whole.begin() + 10));
  EXPECT_EQ(file.samples(16000, SIZE_MAX).size(), 140'000);
  EXPECT_TRUE(fails_with("ramp: a rate of 0 Hz", [&] { file.samples(0, 1); }));
}

TEST(AudioFile, OutlivesItsFileWhichAReaderFindsCutOff) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.write("a.wav", stereo_wav(40'000));
  const AudioFile file(path);
  AudioReader reader(path, 8000);
  std::filesystem::resize_file(path, 44 + 4 * 8000);
  std::vector<float> samples(40'000);
  EXPECT_TRUE(fails_with("it has 1.00 of its 5.00 seconds", [&] { reader.read(samples); }));
  EXPECT_EQ(file.samples(8000, SIZE_MAX).size(), 40'000);
}

TEST(DecodeImage, RefusesASignatureWithAnythingAfterIt) {
  using namespace std::string_literals;
  for (const std::string& start : {"\xFF\xD8\xFF"s, "\x89PNG\r\n\x1A\n"s, "RIFF\x20\0\0\0WEBP"s}) {
    for (size_t size = 0; size < 64; ++size) {
      const std::string file = start + std::string(size, static_cast<char>(size * 7));
      EXPECT_TRUE(
          fails_with("cannot decode it: the ", [&] { decode_image(bytes_of(file), "it"); }));
    }
  }
}

TEST(Resize, KeepsAPlainColourAtSizesAroundABlock) {
  for (const Filter filter :
       {Filter::kNearest, Filter::kBilinear, Filter::kBicubic, Filter::kLanczos}) {
    for (const size_t from : {1, 31, 33}) {
      for (const size_t to : {1, 11, 32, 65}) {
        EXPECT_EQ(resize(Image::blank(from, 34, 201), 32, to, filter, 2),
                  Image::blank(32, to, 201));
        EXPECT_EQ(resize(Image::blank(32, from, 7), to, 33, filter), Image::blank(to, 33, 7));
      }
    }
  }
}

}  // namespace
}  // namespace tokenmill
