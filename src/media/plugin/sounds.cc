// Chooses a sound's decoder, and finds the losses that it would pass over in silence.

#include "media/plugin/sounds.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "media/plugin/file_kind.h"

namespace tokenmill::media {
namespace {

// Taggers put these before FLAC as well as MP3.
Cursor after_id3_tags(Cursor file) {
  constexpr size_t kHeader = 10;
  for (std::string tag; (tag = file.peek(0, kHeader)).starts_with("ID3");) {
    if (tag.size() < kHeader) fail_as_cut_off("MP3");
    int64_t size = 0;
    for (const char byte : tag.substr(6)) size = size << 7 | (byte & 0x7F);
    const bool has_footer = (tag[5] & 0x10) != 0;
    size += has_footer ? 2 * kHeader : kHeader;
    if (size >= file.size()) fail_as_cut_off("MP3");
    file = file.from(size);
  }
  return file;
}

std::unique_ptr<Sound> open_wav(Cursor file) {
  constexpr uint64_t kMp3Format = 0x55;
  // A program that writes to a pipe cannot go back to fill in the size, and leaves about 2 or 4 GB.
  const auto is_placeholder = [](uint64_t size) { return (size & 0x7FFF'0000) == 0x7FFF'0000; };
  uint64_t format = 0, long_size = 0;
  for (uint64_t offset = kSignatureBytes;;) {
    const std::string header = file.peek(offset, 8);
    if (header.size() < 8) fail_as_cut_off("WAV");
    const uint64_t size = little_endian(std::string_view(header).substr(4));
    offset += 8;
    if (header.starts_with("fmt ")) format = little_endian(file.peek(offset, 2));
    if (header.starts_with("ds64")) long_size = little_endian(file.peek(offset + 8, 8));
    if (header.starts_with("data")) {
      if ((is_placeholder(size) ? long_size : size) > file.size() - offset) fail_as_cut_off("WAV");
      // A recorder that was stopped short leaves the header of an empty file.
      if (size == 0 && little_endian(file.peek(4, 4)) + 8 <= offset) file.saturate(offset - 4);
      return format == kMp3Format ? open_mp3(file.from(offset)) : open_with_sndfile(file, "WAV");
    }
    offset += size + size % 2;
  }
}

// Recorders often leave out the flag that marks the last page, so only half a page shows a cut.
void check_ogg_pages(const Cursor& file) {
  constexpr size_t kHeader = 27;
  bool begun = false;
  int64_t offset = 0;
  for (std::string page; (page = file.peek(offset, kHeader + 255)).starts_with("OggS");) {
    if (page.size() < kHeader) fail_as_cut_off("Ogg");
    const bool begins_stream = (page[5] & 2) != 0;
    if (begun && begins_stream) fail("the Ogg file is several joined together; give each alone");
    begun = !begins_stream;
    const auto segments = static_cast<uint8_t>(page[kHeader - 1]);
    offset += kHeader + segments;
    for (const uint8_t size : page.substr(kHeader, segments)) offset += size;
    if (offset > file.size()) fail_as_cut_off("Ogg");
  }
}

}  // namespace

Cursor::Cursor(ByteSource& source, uint64_t start)
    : source_(&source), start_(std::min(start, source.size())) {}

int64_t Cursor::seek(int64_t offset, int whence) {
  const int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position_ : size();
  if (offset < -base || offset > INT64_MAX - base) return -1;
  return position_ = base + offset;
}

size_t Cursor::read(void* bytes, size_t count) {
  count = source_->read(start_ + position_, {static_cast<std::byte*>(bytes), count});
  const int64_t first = std::exchange(position_, position_ + static_cast<int64_t>(count));
  if (saturated_) {
    for (int64_t at = std::max(first, *saturated_); at < std::min(position_, *saturated_ + 4);
         ++at) {
      static_cast<uint8_t*>(bytes)[at - first] = 0xFF;
    }
  }
  return count;
}

std::string Cursor::peek(uint64_t offset, size_t count) const {
  std::string bytes(count, '\0');
  bytes.resize(from(offset).read(bytes.data(), count));
  return bytes;
}

std::unique_ptr<Sound> open_sound(Cursor file) {
  const Cursor body = after_id3_tags(file);
  const std::string start = body.peek(0, kSignatureBytes);
  const std::string_view kind = file_kind(start);
  if (kind == "WAV") return open_wav(body);
  if (kind == "Ogg") check_ogg_pages(body);
  if (kind == "FLAC" || kind == "Ogg") return open_with_sndfile(body, kind);
  // Some taggers leave padding between the tag and the first frame.
  if (kind == "MP3" || (kind.empty() && body.size() < file.size())) return open_mp3(body);
  fail_for_kind(start, "WAV, FLAC, MP3 or Ogg");
}

}  // namespace tokenmill::media
