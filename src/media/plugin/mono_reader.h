#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "media/plugin/sounds.h"

struct soxr;

namespace tokenmill::media {

// Mixes a sound's channels and changes its rate, a piece at a time.
class MonoReader {
 public:
  MonoReader(std::unique_ptr<Sound> sound, int rate);

  int source_rate() const { return sound_->rate; }
  std::optional<size_t> length() const;
  size_t read(std::span<float> samples);

 private:
  void mix_next_piece();
  size_t resample(std::span<float> samples);

  std::unique_ptr<Sound> sound_;
  int rate_;
  std::unique_ptr<soxr, void (*)(soxr*)> resampler_;  // made by the first read that needs it
  std::vector<float> piece_;
  std::span<const float> unread_;  // of the piece, once mixed
  uint64_t frames_read_ = 0;
  bool ended_ = false;
};

}  // namespace tokenmill::media
