#include "model/clip_encoder.h"

#include "base/error.h"
#include "base/float_types.h"

namespace tokenmill {

const Tensor& ClipEncoder::find_features(const NamedTensors& inputs) const {
  auto found = inputs.find("audio_features");
  if (found == inputs.end()) found = inputs.find(graph_name_);
  if (found == inputs.end()) {
    fail("the inputs have no audio_features: Whisper needs audio, so give the processor some");
  }
  const Tensor& features = *found->second;
  const std::vector<int64_t>& shape = features.shape();
  if (shape.size() != 3 || std::cmp_not_equal(shape[1], mel_bins_) ||
      std::cmp_not_equal(shape[2], frames_)) {
    fail("{} has the shape {}, and the model takes [clips, {}, {}]", found->first,
         describe_shape(shape), mel_bins_, frames_);
  }
  if (features.type() != ElementType::kFloat32 && features.type() != ElementType::kFloat16) {
    fail("{} is {}, and should be float32 or float16", found->first, name_of(features.type()));
  }
  return features;
}

std::vector<EncodedPrompt> ClipEncoder::encode(const NamedTensors& inputs,
                                               const std::atomic<bool>& cancelled) const {
  const Tensor& features = find_features(inputs);
  const FloatType type = float_type_of(features.type());
  std::vector<EncodedPrompt> prompts = prompts_in(inputs);
  if (std::ssize(prompts) != features.shape()[0]) {
    fail("there are {} prompts, and should be one for each of the {} clips", prompts.size(),
         features.shape()[0]);
  }
  const std::byte* next = features.bytes().data();
  for (EncodedPrompt& prompt : prompts) {
    if (cancelled) fail("the session was terminated");
    std::vector<float> clip(mel_bins_ * frames_);
    widen(type, next, clip.size(), clip.data());
    next += clip.size() * size_of(type);
    const std::shared_ptr<CrossMemory> memory = encode_clip(clip, cancelled);
    memory->mel_bins = mel_bins_;
    memory->features = std::move(clip);
    prompt.memory = memory;
  }
  return prompts;
}

const CrossMemory& memory_of(const SequenceStep& step) {
  if (step.memory == nullptr) {
    fail(
        "Whisper's decoder needs audio, and this generator has none: give it a processor's "
        "tensors with SetInputs");
  }
  return *step.memory;
}

}  // namespace tokenmill
