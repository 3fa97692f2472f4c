#pragma once

#include <vector>

#include "backends/cuda/scratch.h"
#include "backends/cuda/step.h"
#include "backends/cuda/weights.h"

namespace tokenmill::cuda {

// Launches causal attention over paged KV.
class Attention {
 public:
  struct Memory {
    Memory(Scratch& scratch, const Shape& shape, int multiprocessors);

    Rows<float> qkv;
    Rows<uint16_t> queries;
    Rows<uint16_t> attended;
    float* partials;
    int* arrivals;
  };

  Attention(const Gpu& gpu, Scratch& scratch, const Transformer& model, const KvCache& kv);

  // Where `attend` reads the projection's outputs, and leaves its own.
  Rows<float> qkv() const { return memory_.qkv; }
  Rows<uint16_t> attended() const { return memory_.attended; }

  // Stores the step's keys and values too. `reader` is the projection that comes next.
  void attend(const Step& step, const AttentionLayer& layer, const PackedLinear& reader) const;

 private:
  const Gpu& gpu_;
  const KvCache& kv_;
  Shape shape_;
  float limit_;
  float scale_;
  float cap_;
  std::vector<int> pairs_;  // that each rotary turns
  Memory memory_;
};

}  // namespace tokenmill::cuda
