#pragma once

#include <atomic>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/options.h"
#include "backends/cpu/weights.h"
#include "base/os/virtual_memory.h"
#include "model/encoder.h"

// The parts of an encoder. Any threads may call them at once. A call has scratch of its own, takes
// a turn on the pool for each kMaxStepTokens rows of a layer, and fails at the first turn after
// `cancelled` is set. Rows lie one after another, with no padding.
namespace tokenmill::cpu {

// A projection that stands alone, such as that of an image's patches.
class LinearMap {
 public:
  LinearMap(const Linear& linear, const Options& options,
            std::optional<Activation> activation = std::nullopt);

  size_t inputs() const { return inputs_; }
  size_t outputs() const { return linear_.outputs; }

  // Writes a row of outputs for each row of inputs.
  void apply(std::span<const float> in, std::span<float> out,
             const std::atomic<bool>& cancelled) const;
  // Fills `out` from rows that start `stride` apart, and so may overlap, as a convolution's do.
  void slide(std::span<const float> in, size_t stride, std::span<float> out,
             const std::atomic<bool>& cancelled) const;

 private:
  Options options_;
  size_t inputs_;
  std::optional<Activation> activation_;
  VirtualMemory memory_;
  PackedLinear linear_;
};

class EncoderStack {
 public:
  // The encoder must be valid.
  EncoderStack(const Encoder& encoder, const Options& options);

  // Takes the rows of one input through the layers and the final norm, in place.
  void run(std::span<float> rows, const std::atomic<bool>& cancelled) const;

 private:
  Options options_;
  Shape shape_;
  float attention_scale_;
  Activation activation_;
  VirtualMemory memory_;
  std::vector<PackedLayer> layers_;
  Norm final_norm_;
};

// What they take to hold their weights.
size_t packed_bytes(const Linear& linear, const Options& options);
size_t packed_bytes(const Encoder& encoder, const Options& options);

}  // namespace tokenmill::cpu
