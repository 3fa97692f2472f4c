#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "model/matrix.h"

namespace tokenmill {

// A transformer's projections: those of a layer, and the one onto the vocabulary.
enum class LinearRole { kQkv, kAttentionOutput, kGateUp, kDown, kHead };

// Some consecutive outputs of a projection, such as the keys of a layer's QKV.
struct Site {
  size_t layer = 0;  // 0 for the head
  LinearRole role = LinearRole::kQkv;
  size_t first_output = 0;
  size_t outputs = 0;

  bool operator==(const Site&) const = default;
};

// Far beyond any adapter in use.
inline constexpr size_t kMaxRank = 1024;

// LoRA: the site's outputs gain b(a(x)), where x is the projection's input. The rank may be 0.
struct LowRank {
  Site site;
  MatrixPtr a;  // rank x inputs
  MatrixPtr b;  // outputs x rank, with any scaling applied
};

// Two inputs of a graph through which an adapter file gives a site its matrices, both transposed.
struct AdapterSlot {
  Site site;
  std::string a_input;
  std::string b_input;
  std::optional<LowRank> fallback;  // what applies while no active adapter has the site
};

// An adapter in the form that a backend takes.
struct Adapter {
  NamedTensors inputs;           // for one that runs the graph
  std::vector<LowRank> updates;  // for one that runs a Transformer
};

}  // namespace tokenmill
