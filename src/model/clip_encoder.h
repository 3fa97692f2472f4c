#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "model/media_encoder.h"

namespace tokenmill {

// Whisper's part before its decoder, on any backend. Each clip of `audio_features` becomes the
// memory of one prompt.
class ClipEncoder : public MediaEncoder {
 public:
  std::vector<EncodedPrompt> encode(const NamedTensors& inputs,
                                    const std::atomic<bool>& cancelled) const final;

 protected:
  // The features may also come under the name that the model's graph has for them.
  ClipEncoder(size_t mel_bins, size_t frames, std::string graph_name)
      : mel_bins_(mel_bins), frames_(frames), graph_name_(std::move(graph_name)) {}

  size_t mel_bins() const { return mel_bins_; }
  size_t frames() const { return frames_; }

 private:
  // The features are [mel bin][frame].
  virtual std::shared_ptr<CrossMemory> encode_clip(std::span<const float> features,
                                                   const std::atomic<bool>& cancelled) const = 0;

  const Tensor& find_features(const NamedTensors& inputs) const;

  size_t mel_bins_;
  size_t frames_;
  std::string graph_name_;
};

// The memory of a step of a decoder that needs one. Fails, naming the cause, if it has none.
const CrossMemory& memory_of(const SequenceStep& step);

}  // namespace tokenmill
