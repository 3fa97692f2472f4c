#include "tasks/processors/phi4_sounds.h"

#include <algorithm>
#include <string_view>

#include "base/arithmetic.h"
#include "base/format.h"
#include "tasks/processors/family.h"
#include "tasks/processors/steps.h"

namespace tokenmill {
namespace {

constexpr size_t kMaxSamples = 480'000;  // GenAI's, at either rate

// `suffix` marks the keys for a rate that is the wide one over `divisor`.
void require_features(ProcessorSettings& attributes, std::string_view suffix, double divisor) {
  const auto stft = [&](std::string_view key) {
    return formatted("stft_normal{}/{}", suffix, key);
  };
  const auto mel = [&](std::string_view key) { return formatted("logmel{}/{}", suffix, key); };
  attributes.require(stft("n_fft"), 512 / divisor);
  attributes.require(stft("frame_length"), 400 / divisor);
  attributes.require(stft("hop_length"), 160 / divisor);
  attributes.require(stft("win_fn"), "hamming");
  attributes.require(mel("n_fft"), 512);
  attributes.require(mel("hop_length"), 160 / divisor);
  attributes.require(mel("n_mel"), Phi4SoundFeatures::kMels);
  attributes.require(mel("feature_first"), 0);
  attributes.require(mel("no_padding"), 1);
  attributes.ignore({mel("chunk_size")});  // the length of the padding that is turned off
}

size_t read_frames_per_token(const Config& config) {
  Steps steps = Steps::for_sounds(config);
  steps.expect("AudioDecoderEx");
  steps.require_list("target_sample_rates",
                     {Phi4SoundFeatures::kNarrowRate, Phi4SoundFeatures::kWideRate});
  ProcessorSettings& attributes = steps.expect("Phi4AudioEmbed");
  require_features(attributes, "", 1);
  require_features(attributes, "_8k", 2);
  attributes.require("qformer_compression_rate", 1);
  const size_t frames = attributes.size("audio_compression_rate", 8, 1024);
  steps.finish();
  return frames;
}

}  // namespace

Phi4Sounds::Phi4Sounds(const Config& config) : frames_per_token_(read_frames_per_token(config)) {}

const Phi4SoundFeatures& Phi4Sounds::features_for(const AudioFile& sound) const {
  return sound.source_rate() < wide_.rate() ? narrow_ : wide_;
}

std::vector<size_t> Phi4Sounds::add(std::span<const AudioFile> sounds,
                                    NamedTensors& tensors) const {
  std::vector<std::vector<float>> clips;
  std::vector<size_t> frames;
  for (const AudioFile& sound : sounds) {
    clips.push_back(samples_up_to(sound, features_for(sound).rate(), kMaxSamples));
    frames.push_back(features_for(sound).frames_in(clips.back().size()));
  }
  const size_t longest = std::ranges::max(frames);
  const Tensor& features = add_tensor(tensors, "audio_embeds", ElementType::kFloat32,
                                      {sounds.size(), longest, Phi4SoundFeatures::kMels});
  const Tensor& mask =
      add_tensor(tensors, "audio_attention_mask", ElementType::kBool, {sounds.size(), longest});
  std::vector<size_t> tokens(sounds.size());
  for (size_t i = 0; i < sounds.size(); ++i) {
    features_for(sounds[i]).compute(clips[i], row_of(features, i));
    std::ranges::fill(mask.bytes().subspan(i * longest, frames[i]), std::byte{1});
    tokens[i] = ceil_div(frames[i], frames_per_token_);
  }
  add_sizes(tensors, "audio_sizes", {sounds.size()}, tokens);
  return tokens;
}

}  // namespace tokenmill
