#include "media/plugin/file_kind.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/error.h"

namespace tokenmill::media {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view kind;
  std::string_view pattern;  // a dot is any byte
};

constexpr auto kSignatures = std::to_array<Signature>({
    {"JPEG", "\xFF\xD8\xFF"},
    {"PNG", "\x89PNG"},
    {"WebP", "RIFF....WEBP"},
    {"WAV", "RIFF....WAVE"},
    {"WAV", "RF64....WAVE"},
    {"FLAC", "fLaC"},
    {"Ogg", "OggS"},
    {"MP3", "ID3"},
    {"GIF", "GIF8"},
    {"BMP", "BM....\0\0\0\0"sv},
    {"TIFF", "II*\0"sv},
    {"TIFF", "MM\0*"sv},
    {"HEIC", "....ftyphei"},
    {"AVIF", "....ftypavi"},
    {"MP4 or M4A", "....ftyp"},
    {"WebM", "\x1A\x45\xDF\xA3"},
    {"AIFF", "FORM....AIF"},
    {"PDF", "%PDF"},
});

bool matches(std::string_view start, std::string_view pattern) {
  return std::ranges::equal(start.substr(0, pattern.size()), pattern,
                            [](char byte, char wanted) { return wanted == '.' || byte == wanted; });
}

// Eleven set bits, the version, and layer II or III.
bool is_mpeg_frame(std::string_view start) {
  const uint64_t header = big_endian(start.substr(0, 2)) & 0xFFE6;
  return header == 0xFFE2 || header == 0xFFE4;
}

}  // namespace

std::string_view file_kind(std::string_view start) {
  for (const auto& [kind, pattern] : kSignatures) {
    if (matches(start, pattern)) return kind;
  }
  return is_mpeg_frame(start) ? "MP3" : "";
}

void fail_for_kind(std::string_view start, std::string_view wanted) {
  if (start.empty()) fail("it is empty");
  const std::string_view kind = file_kind(start);
  fail("its format is {}, and must be {}", kind.empty() ? "unknown" : kind, wanted);
}

void fail_as_cut_off(std::string_view kind) { fail("the {} file is cut off", kind); }

void fail_as_damaged(std::string_view kind, std::string_view detail) {
  fail("the {} file is damaged ({})", kind, detail);
}

uint64_t little_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (const uint8_t byte : std::views::reverse(bytes)) value = value << 8 | byte;
  return value;
}

uint64_t big_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (const uint8_t byte : bytes) value = value << 8 | byte;
  return value;
}

}  // namespace tokenmill::media
