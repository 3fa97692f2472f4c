#include "media/plugin/mono_reader.h"

#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "media/audio.h"

namespace tokenmill::media {
namespace {

constexpr size_t kPieceFrames = 4096;

void check_rate(int rate) {
  if (rate < kMinAudioRate || rate > kMaxAudioRate) {
    fail("a rate of {} Hz is not between {} and {}", rate, kMinAudioRate, kMaxAudioRate);
  }
}

void check_soxr(soxr_error_t error) {
  if (error != nullptr) fail("resampling failed ({})", error);
}

// Of soxr's default quality, which is also librosa's.
soxr* make_resampler(int from, int to) {
  // The first call sets up tables that all share, with no lock.
  static std::mutex making;
  const std::lock_guard lock(making);
  soxr_error_t error = nullptr;
  soxr* resampler = soxr_create(from, to, 1, &error, nullptr, nullptr, nullptr);
  check_soxr(error);
  return resampler;
}

}  // namespace

MonoReader::MonoReader(std::unique_ptr<Sound> sound, int rate)
    : sound_(std::move(sound)),
      rate_(rate),
      resampler_(nullptr, soxr_delete),
      piece_(kPieceFrames * sound_->channels) {
  check_rate(sound_->rate);
  check_rate(rate);
}

std::optional<size_t> MonoReader::length() const {
  if (!sound_->frames) return std::nullopt;
  return std::llround(static_cast<double>(*sound_->frames) * rate_ / sound_->rate);
}

size_t MonoReader::read(std::span<float> samples) {
  size_t written = 0;
  while (written < samples.size()) {
    if (unread_.empty() && !ended_) mix_next_piece();
    const size_t count = resample(samples.subspan(written));
    if (count == 0 && ended_) break;
    written += count;
  }
  return written;
}

void MonoReader::mix_next_piece() {
  const size_t frames = sound_->read(piece_);
  if (frames == 0 && sound_->frames_are_promised && frames_read_ < *sound_->frames) {
    fail("the {} file is cut off: it has {:.2f} of its {:.2f} seconds", sound_->kind,
         static_cast<double>(frames_read_) / sound_->rate,
         static_cast<double>(*sound_->frames) / sound_->rate);
  }
  const size_t channels = sound_->channels;
  for (size_t frame = 0; frame < frames; ++frame) {
    const float* samples = &piece_[frame * channels];
    piece_[frame] = std::accumulate(samples, samples + channels, 0.0f) / channels;
    if (!std::isfinite(piece_[frame])) fail("sample {} is not finite", frames_read_ + frame);
  }
  unread_ = std::span(piece_).first(frames);
  frames_read_ += frames;
  ended_ = frames == 0;
}

size_t MonoReader::resample(std::span<float> samples) {
  size_t taken = 0, given = 0;
  if (rate_ == sound_->rate) {
    taken = given = std::min(unread_.size(), samples.size());
    std::ranges::copy(unread_.first(taken), samples.begin());
  } else {
    if (!resampler_) resampler_.reset(make_resampler(sound_->rate, rate_));
    // Null asks for what it has held back.
    check_soxr(soxr_process(resampler_.get(), ended_ ? nullptr : unread_.data(), unread_.size(),
                            &taken, samples.data(), samples.size(), &given));
  }
  unread_ = unread_.subspan(taken);
  return given;
}

}  // namespace tokenmill::media
