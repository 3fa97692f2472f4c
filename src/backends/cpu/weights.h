#pragma once

#include <cstddef>
#include <vector>

#include "backends/cpu/options.h"
#include "backends/cpu/packed_linear.h"
#include "base/os/virtual_memory.h"
#include "model/transformer.h"

namespace tokenmill::cpu {

struct PackedLayer {
  Norm attention_norm;
  PackedLinear qkv;
  PackedLinear attention_output;
  Norm feed_forward_norm;
  PackedLinear gate_up;
  PackedLinear down;
};

// A transformer's weights as the kernels read them. Norms are padded to kBlock.
struct Weights {
  Weights(const Transformer& model, const Options& options);

  VirtualMemory memory;
  std::vector<PackedLayer> layers;
  Norm final_norm;
  PackedLinear head;
};

// What Weights would take. It reads the scales, but no weights.
size_t packed_bytes(const Transformer& model, const Options& options);

}  // namespace tokenmill::cpu
