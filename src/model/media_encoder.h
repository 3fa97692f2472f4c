#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "model/runner.h"

namespace tokenmill {

inline uint64_t next_span_number() {
  static std::atomic<uint64_t> made = 0;
  return made++;
}

// Tokens that stand for an image or a sound, or for a part of one.
struct EmbeddedSpan {
  size_t first = 0;  // in the prompt
  size_t count = 0;
  std::shared_ptr<const float[]> rows;  // for each token, what the decoder's first layer takes
  size_t grid_width = 0;                // in tokens, for a model with grid positions; else 0
  // Unlike the rows' address, no later span has it. A copy keeps it, and so finds the same KV.
  uint64_t number = next_span_number();
};

// One row of a prompt, with all that the decoder needs beside its tokens.
struct EncodedPrompt {
  std::vector<int32_t> tokens;
  std::vector<EmbeddedSpan> spans = {};  // in order
  std::shared_ptr<const CrossMemory> memory = nullptr;
  AdapterPtr adapter = nullptr;  // that the model itself applies from such media on
};

// A prompt of tokens alone for each row of a processor's `input_ids`.
std::vector<EncodedPrompt> prompts_in(const NamedTensors& inputs);

// The part of a model that comes before its decoder. Any threads may call it at once.
class MediaEncoder {
 public:
  virtual ~MediaEncoder() = default;

  // Takes a processor's tensors, and gives a prompt for each row of their `input_ids`. It fails
  // soon after `cancelled` is set.
  virtual std::vector<EncodedPrompt> encode(const NamedTensors& inputs,
                                            const std::atomic<bool>& cancelled) const = 0;

  // The type in which it wants a processor's tensor of floats, such as "pixel_values".
  virtual ElementType float_type(std::string_view /*tensor*/) const {
    return ElementType::kFloat32;
  }
};

}  // namespace tokenmill
