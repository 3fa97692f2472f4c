#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "backends/cpu/options.h"
#include "backends/cpu/weights.h"
#include "base/os/virtual_memory.h"
#include "base/team.h"

namespace tokenmill::cpu {

// A matrix that is to be packed.
struct Projection {
  const Matrix* matrix;
  StripOrder order = StripOrder::kPlain;
};

std::vector<Projection> projections_of(std::span<const Layer> layers, const Shape& shape);

// What they will take. It reads the scales, and fp32 weights while they might be narrowed.
size_t packed_bytes(std::span<const Projection> all, const Options& options);

// With zeros, to kBlock.
Norm padded(Norm norm);

// Packs projections one after another into one block of memory. It takes a turn on the pool for
// each, so that other models run while this one loads.
class Packer {
 public:
  // Gives `memory` room for all that will be packed.
  Packer(std::span<const Projection> all, const Options& options, VirtualMemory& memory);

  PackedLinear pack(const Linear& source, StripOrder order = StripOrder::kPlain);
  PackedLayer pack(const Layer& layer, size_t index, const Shape& shape);

 private:
  void touch_pages(size_t end, Team& team);

  Options options_;
  std::byte* memory_;
  size_t least_bytes_;  // nothing past these is touched until it is needed
  size_t used_bytes_ = 0;
  size_t touched_pages_ = 0;
};

}  // namespace tokenmill::cpu
