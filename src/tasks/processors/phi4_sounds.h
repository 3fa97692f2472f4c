#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/tensor.h"
#include "media/audio.h"
#include "media/phi4_sound_features.h"
#include "model/config.h"

namespace tokenmill {

// The half of Phi-4-multimodal's processor that takes sounds.
class Phi4Sounds {
 public:
  explicit Phi4Sounds(const Config& config);

  // Gives how many tokens stand for each.
  std::vector<size_t> add(std::span<const AudioFile> sounds, NamedTensors& tensors) const;

 private:
  const Phi4SoundFeatures& features_for(const AudioFile& sound) const;

  Phi4SoundFeatures wide_{Phi4SoundFeatures::kWideRate};
  Phi4SoundFeatures narrow_{Phi4SoundFeatures::kNarrowRate};
  size_t frames_per_token_;
};

}  // namespace tokenmill
