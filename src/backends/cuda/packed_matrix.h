#pragma once

#include <cstddef>
#include <span>

#include "backends/cuda/gpu.h"
#include "model/matrix.h"

namespace tokenmill::cuda {

struct Packing {
  bool gated = false;   // the first half of the rows are gates
  bool bfloat = false;  // for floats, in place of fp16
  size_t row_multiple = kTileRows;
};

// As bf16 if it is that. All other floats become fp16, and so do scales.
Packing packing_of(const Matrix& matrix, bool gated = false);

MatrixLayout lay_out(const Matrix& matrix, const Packing& packing);

// Writes one tile. `zeroed` has its size.
void pack_tile(const Matrix& matrix, const Packing& packing, size_t tile,
               std::span<std::byte> zeroed);

// A matrix on the card.
struct PackedMatrix {
  MatrixLayout layout;
  Buffer bytes;
};

PackedMatrix pack(const Gpu& gpu, const Matrix& matrix, const Packing& packing);

// For work on the host: as many as the process may use.
size_t host_threads();

}  // namespace tokenmill::cuda
