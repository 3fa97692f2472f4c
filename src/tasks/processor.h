#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "media/audio.h"
#include "media/image.h"
#include "media/whisper_features.h"

namespace tokenmill {

struct Config;
class Model;
class ProcessorFamily;
class Tokenizer;
class WhisperProcessor;

// All that a prompt needs to know of an image.
struct ImageLayout {
  size_t tokens = 0;  // that its features take the place of
  size_t rows = 0;    // of tiles, where a prompt spells those out
  size_t columns = 0;
};

struct ExpandedPrompt {
  std::vector<int32_t> tokens;
  // Where each image's first EmbeddedSpan starts. Its other spans follow as they do when it is
  // alone.
  std::vector<size_t> image_starts = {};
};

// Turns prompts, images and sounds into the tensors that a model's MediaEncoder takes, by the
// processor configs in its folder. Any threads may call it at once, but none that holds a Team.
class Processor {
 public:
  // Fails for a model that takes only text. It does not keep the model.
  explicit Processor(const Model& model);
  ~Processor();

  // Whisper takes a prompt for each sound. Others take one prompt, with a tag for each file; an
  // empty one stands for the images' tags.
  NamedTensors process(std::span<const std::string_view> prompts, std::span<const Image> images,
                       std::span<const AudioFile> sounds) const;

  // The rest is that work in parts, for a caller that keeps encoded images between prompts. Each
  // fails for a model that takes no images. A layout comes from the image's size alone.
  ImageLayout layout(const Image& image) const;
  ExpandedPrompt expand(std::string_view prompt, std::span<const ImageLayout> images) const;
  // The tensors of a prompt that is this image's tag alone.
  NamedTensors prepare(const Image& image) const;
  // How a prompt refers to its image of that index, from 0.
  std::string image_tag(size_t index) const;
  // The same before a message's text, as the model was trained to see it.
  std::string image_in_message(size_t index) const;
  // Makes whatever would be a tag or a placeholder of some model stay text in a prompt.
  static std::string escape_tags(std::string_view text);

  bool takes_images() const { return family_ != nullptr; }
  const std::shared_ptr<const Tokenizer>& tokenizer() const { return tokenizer_; }

 private:
  const ProcessorFamily& family() const;
  NamedTensors in_encoder_types(NamedTensors tensors) const;

  std::string model_type_;
  size_t threads_;
  std::map<std::string, ElementType> narrow_types_;  // of tensors that the encoder wants in 16 bits
  std::shared_ptr<const Tokenizer> tokenizer_;
  // One of these two is set.
  std::unique_ptr<const WhisperProcessor> whisper_;
  std::unique_ptr<const ProcessorFamily> family_;
};

// As the processor config of a Whisper folder or checkpoint has them. The tensor that holds them is
// "audio_features" [rows, mels, frames].
WhisperFeatures read_whisper_features(const Config& config);

}  // namespace tokenmill
