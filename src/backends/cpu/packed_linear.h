#pragma once

#include <cstddef>
#include <vector>

#include "backends/cpu/layout.h"
#include "base/team.h"
#include "model/transformer.h"

namespace tokenmill::cpu {

// Outputs are packed, and shared among threads, in strips of kBlock: a whole number of panels on
// every instruction set, and one block of the next projection's input.
enum class StripOrder {
  kPlain,
  kGated,  // strips of the first half of the rows alternate with those of the second
};

// A projection in the kernels' layout. It does not own its weights.
struct PackedLinear {
  const std::byte* weights = nullptr;
  PanelFormat format{};
  StripOrder order = StripOrder::kPlain;
  size_t outputs = 0;  // of one half, if gated
  size_t strips = 0;
  size_t blocks = 0;
  bool int8_activations = false;
  std::vector<float> bias;  // empty, or [strip][kBlock]
  size_t layer = 0;         // with the role, how adapters name it
  LinearRole role = LinearRole::kHead;

  // Where a row of the source and a strip start, if each half were padded to whole strips.
  size_t padded_row(size_t row) const {
    return row / outputs * strips / 2 * kBlock + row % outputs;
  }
  size_t padded_row_of_strip(size_t strip) const {
    return (order == StripOrder::kGated ? strip % 2 * strips / 2 + strip / 2 : strip) * kBlock;
  }

  size_t bytes() const {
    const size_t panels = strips * kBlock / format.outputs;
    return kStreams * format.stream_bytes + panels * format.groups * format.scaling_bytes;
  }
};

// The sizes and format that `matrix` packs to, with its values or scales stored as `type`.
PackedLinear lay_out(const Matrix& matrix, StripOrder order, FloatType type, size_t panel_outputs);

// Packs `source` as its stored_type into `zeroed`, which has room for its declared type.
PackedLinear pack(const Linear& source, StripOrder order, size_t panel_outputs, std::byte* zeroed,
                  Team& team);

// Scales and fp32 weights are narrowed where that loses nothing, as when they were exported from
// 16 bits: decode's speed is the weights' size.
FloatType stored_type(const Matrix& matrix, Team& team);

// The stored type at its best.
inline FloatType least_type(const WeightForm& form) {
  return form.type == FloatType::kFloat32 ? FloatType::kBFloat16 : form.type;
}

}  // namespace tokenmill::cpu
