#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "media/decoders.h"

namespace tokenmill::media {

// The end of a source, as the kind of file that C libraries read.
class Cursor {
 public:
  explicit Cursor(ByteSource& source, uint64_t start = 0);

  int64_t size() const { return static_cast<int64_t>(source_->size() - start_); }
  int64_t position() const { return position_; }
  // As lseek and read.
  int64_t seek(int64_t offset, int whence);
  size_t read(void* bytes, size_t count);

  // Bytes past the end are left out.
  std::string peek(uint64_t offset, size_t count) const;
  Cursor from(uint64_t offset) const { return Cursor(*source_, start_ + offset); }

  // Has `read` give 0xFF for these four bytes.
  void saturate(int64_t offset) { saturated_ = offset; }

 private:
  ByteSource* source_;
  uint64_t start_;
  int64_t position_ = 0;
  std::optional<int64_t> saturated_;
};

// A file's sound as it was recorded. A frame is a sample of each channel.
class Sound {
 public:
  Sound() = default;
  Sound(const Sound&) = delete;
  Sound& operator=(const Sound&) = delete;
  virtual ~Sound() = default;

  // Gives how many frames it wrote, which is 0 only at the end.
  virtual size_t read(std::span<float> interleaved) = 0;

  std::string_view kind;
  int rate = 0;
  size_t channels = 0;
  std::optional<uint64_t> frames;
  bool frames_are_promised = false;  // so that fewer mean a loss
};

std::unique_ptr<Sound> open_sound(Cursor file);

std::unique_ptr<Sound> open_with_sndfile(Cursor file, std::string_view kind);
std::unique_ptr<Sound> open_mp3(Cursor file);

}  // namespace tokenmill::media
