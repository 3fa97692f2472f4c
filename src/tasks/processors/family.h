#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "model/config.h"
#include "tasks/processor.h"
#include "text/tokenizer.h"

namespace tokenmill {

// How one kind of model takes a prompt with tags for files. The lists of files are never empty.
class ProcessorFamily {
 public:
  virtual ~ProcessorFamily() = default;

  virtual std::string image_tag(size_t index) const = 0;
  // What the model was trained to see between a tag and a message's text.
  virtual std::string_view after_tag() const { return {}; }
  virtual ImageLayout layout(const Image& image) const = 0;
  virtual void add_images(std::span<const Image> images, std::span<const ImageLayout> layouts,
                          NamedTensors& tensors, size_t threads) const = 0;

  virtual bool takes_sounds() const { return false; }
  // Gives how many tokens stand for each.
  virtual std::vector<size_t> add_sounds(std::span<const AudioFile> /*sounds*/,
                                         NamedTensors& /*tensors*/) const {
    return {};
  }

  virtual ExpandedPrompt expand(std::string_view prompt, std::span<const ImageLayout> images,
                                std::span<const size_t> sounds) const = 0;
  // Adds what depends on the whole prompt, to tensors that hold everything else.
  virtual void finish(NamedTensors& /*tensors*/) const {}
};

// Each reads its processor configs, and borrows the tokenizer.
std::unique_ptr<ProcessorFamily> gemma3_family(const Config& config, const Tokenizer& tokenizer);
std::unique_ptr<ProcessorFamily> phi3v_family(const Config& config, const Tokenizer& tokenizer);
std::unique_ptr<ProcessorFamily> phi4mm_family(const Config& config, const Tokenizer& tokenizer);
std::unique_ptr<ProcessorFamily> qwen_vl_family(const Config& config, const Tokenizer& tokenizer);
std::unique_ptr<ProcessorFamily> smolvlm_family(const Config& config, const Tokenizer& tokenizer);

// Adds a tensor of zeros.
const Tensor& add_tensor(NamedTensors& tensors, const char* name, ElementType type,
                         std::initializer_list<size_t> shape);
// Adds one of int64.
void add_sizes(NamedTensors& tensors, const char* name, std::initializer_list<size_t> shape,
               const std::vector<size_t>& values);
// What a tensor of floats holds at one index of its first axis.
std::span<float> row_of(const Tensor& tensor, size_t index);

// A sound's first `limit` samples. If it has more, the log says so.
std::vector<float> samples_up_to(const AudioFile& sound, int rate, size_t limit);

}  // namespace tokenmill
