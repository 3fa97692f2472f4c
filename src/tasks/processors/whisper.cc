#include "tasks/processors/whisper.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "tasks/processor.h"
#include "tasks/processors/family.h"
#include "tasks/processors/steps.h"

namespace tokenmill {
namespace {

constexpr size_t kMaxMels = 256;
constexpr size_t kMaxSeconds = 600;

void require_frames(ProcessorSettings& settings) {
  settings.require("n_fft", WhisperFeatures::kFrameLength);
  settings.require("hop_length", WhisperFeatures::kHop);
}

WhisperFeatures read_from_checkpoint(const Config& config) {
  ProcessorSettings settings = checkpoint_settings(config, "feature_extractor");
  require_frames(settings);
  settings.require("sampling_rate", WhisperFeatures::kSampleRate);
  settings.require("dither", 0);
  settings.require("padding_value", 0);
  settings.require("padding_side", "right");
  return {settings.size("feature_size", 80, kMaxMels),
          settings.size("chunk_length", 30, kMaxSeconds)};
}

WhisperFeatures read_from_folder(const Config& config) {
  Steps steps = Steps::for_sounds(config);
  steps.expect("AudioDecoder").require("target_sample_rate", WhisperFeatures::kSampleRate);
  steps.attributes().require("stereo_to_mono", 1);
  require_frames(steps.expect("STFTNorm"));
  steps.attributes().require("frame_length", WhisperFeatures::kFrameLength);
  ProcessorSettings& mel = steps.expect("LogMelSpectrum");
  require_frames(mel);
  mel.require("feature_first", 1);
  mel.require("no_padding", 0);
  WhisperFeatures features(mel.size("n_mel", 80, kMaxMels),
                           mel.size("chunk_size", 30, kMaxSeconds));
  steps.finish();
  return features;
}

}  // namespace

WhisperFeatures read_whisper_features(const Config& config) {
  return config.format == ModelFormat::kCheckpoint ? read_from_checkpoint(config)
                                                   : read_from_folder(config);
}

WhisperProcessor::WhisperProcessor(const Config& config, const Tokenizer& tokenizer)
    : tokenizer_(tokenizer),
      features_(read_whisper_features(config)),
      pad_token_(config.pad_token_id) {}

NamedTensors WhisperProcessor::process(std::span<const std::string_view> prompts,
                                       std::span<const AudioFile> sounds) const {
  if (sounds.empty()) fail("a model of type \"whisper\" needs audio");
  if (prompts.size() != 1 && prompts.size() != sounds.size()) {
    fail("there are {} prompts for a batch of {}; give one for each audio file, or one for all",
         prompts.size(), sounds.size());
  }
  std::vector<std::vector<int32_t>> rows(prompts.size());
  size_t longest = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i] = tokenizer_.encode(prompts[i], false);
    longest = std::max(longest, rows[i].size());
  }

  NamedTensors tensors;
  const std::span<int32_t> ids =
      add_tensor(tensors, "input_ids", ElementType::kInt32, {sounds.size(), longest}).int32s();
  std::ranges::fill(ids, pad_token_);
  const Tensor& features = add_tensor(tensors, "audio_features", ElementType::kFloat32,
                                      {sounds.size(), features_.mels(), features_.frames()});
  for (size_t i = 0; i < sounds.size(); ++i) {
    std::ranges::copy(rows[i % rows.size()], ids.subspan(i * longest).begin());
    features_.compute(
        samples_up_to(sounds[i], WhisperFeatures::kSampleRate, features_.window_samples()),
        row_of(features, i));
  }
  return tensors;
}

}  // namespace tokenmill
