#pragma once

#include "backends/cuda/kernels/common.h"

// A lane's part of a chunk of weights: of each 32 inputs, its 8 in two rows, as pairs of halves.
namespace tokenmill::cuda {

// The 16 rows of 128 bytes in shared memory. Odd rows swap their halves, so that the two rows which
// eight lanes read at once fall in different banks.
class FloatChunk {
 public:
  TOKENMILL_DEVICE static int offset(int row, int piece) {
    return row * 128 + (piece ^ (row & 1) * 4) * 16;
  }

  TOKENMILL_DEVICE FloatChunk(const std::byte* bytes, const MatrixLayout&) : bytes_(bytes) {}

  TOKENMILL_DEVICE Four<uint32_t> weights(int lower, int block) const {
    return load<Four<uint32_t>>(bytes_ +
                                offset(lower * 8 + lane_index() / 4, block * 4 + lane_index() % 4));
  }

 private:
  const std::byte* bytes_;
};

// A code becomes a half with no conversion, by being put under an exponent at which its last bit is
// worth 1. Subtracting the zero point, dressed alike, is exact.
template <Codes Kind, bool ZeroPoints>
class QuantisedChunk {
 public:
  TOKENMILL_DEVICE QuantisedChunk(const std::byte* bytes, const MatrixLayout& layout) {
    TOKENMILL_UNROLL
    for (int piece = 0; piece < kPieces; ++piece) {
      codes_[piece] = load<Four<uint32_t>>(bytes + (piece * kWarp + lane_index()) * 16);
    }
    const int index = layout.scale_index(lane_index() / 4, lane_index() % 4 * 8);
    scales_ = load<Four<uint32_t>>(bytes + chunk_code_bytes(Kind) + 2 * index);
    if constexpr (ZeroPoints)
      zero_points_ = load<TwoWords>(bytes + layout.zero_points_offset() + index);
  }

  TOKENMILL_DEVICE Four<uint32_t> weights(int lower, int block) const {
    constexpr uint32_t kMiddle = Kind == Codes::kInt4 ? 0x00080008 : 0x00800080;
    const uint32_t zero = ZeroPoints
                              ? pick_bytes(zero_points_.at[lower], k1024, 0x5050 + block * 0x0101)
                              : k1024 | kMiddle;
    const int index = lower * 4 + block;
    Four<uint32_t> pairs;
    TOKENMILL_UNROLL
    for (int i = 0; i < 4; ++i) {
      uint32_t centred = 0;
      if constexpr (Kind == Codes::kInt8) {
        const uint32_t word = codes_[index / 2].at[index % 2 * 2 + i / 2];
        centred = subtract_pairs(pick_bytes(word, k1024, 0x5150 + i % 2 * 0x0202), zero);
      } else {
        // High nibbles stay where they are, under the exponent of 64, which saves a shift.
        const uint32_t word = codes_[lower].at[block] >> (i / 2 * 8);
        const uint32_t high_zero = ZeroPoints ? subtract_pairs(zero, k960) : k64 | kMiddle << 4;
        centred = i % 2 == 0 ? subtract_pairs(mask_and_set(word, 0x000F000F, k1024), zero)
                             : subtract_pairs(mask_and_set(word, 0x00F000F0, k64), high_zero);
      }
      pairs.at[i] = scale_pair(centred, scales_.at[index / 2], index % 2 == 1);
    }
    return pairs;
  }

 private:
  static constexpr int kPieces = chunk_code_bytes(Kind) / (16 * kWarp);
  static constexpr uint32_t k1024 = 0x64006400;
  static constexpr uint32_t k960 = 0x63806380;
  static constexpr uint32_t k64 = 0x54005400;

  Four<uint32_t> codes_[kPieces];
  Four<uint32_t> scales_;
  TwoWords zero_points_ = {};
};

template <Codes Kind, bool ZeroPoints>
struct Expand {
  using Call = ExpandCall;
  static constexpr int kThreads = kExpandWarps * kWarp;
  static constexpr int kResidentBlocks = 4;

  TOKENMILL_DEVICE static void run(const Call& call) {
    const MatrixLayout& layout = call.layout;
    const int index = block_index(0) * kExpandWarps + warp_index();
    wait_at_start();
    if (index >= layout.tiles * layout.chunks) return;
    const QuantisedChunk<Kind, ZeroPoints> chunk(
        call.weights + static_cast<size_t>(index) * layout.chunk_bytes(), layout);
    const Rows<uint16_t> rows = {call.rows, layout.columns()};
    const int row = index / layout.chunks * kTileRows + lane_index() / 4;
    const int column = index % layout.chunks * chunk_inputs(Kind) + lane_index() % 4 * 8;
    TOKENMILL_UNROLL
    for (int i = 0; i < 8; ++i)
      store(rows[row + i / 4 * 8] + column + i % 4 * 32, chunk.weights(i / 4, i % 4));
  }
};

}  // namespace tokenmill::cuda
