#pragma once

#include <cstddef>
#include <cstdint>

// How weights, activations and KV lie in the card's memory: what the kernels and the host agree on.
// The plug-in's compiler reads this too, so it has only plain data and constexpr functions.
namespace tokenmill::cuda {

inline constexpr int kWarp = 32;

// Each row of activations is padded with zeros to a multiple of this many values.
inline constexpr int kRowPadding = 128;

// A matrix is cut into tiles of as many rows as a tensor core takes, and a tile into chunks of
// inputs, each of which is one warp's work. In a gated matrix, a tile has 8 gates and then the 8
// rows that they multiply.
inline constexpr int kTileRows = 16;

enum class Codes { kBFloat16, kFloat16, kInt8, kInt4 };

constexpr bool is_quantised(Codes codes) { return codes >= Codes::kInt8; }
// A cache line of each row of floats, or four blocks of codes.
constexpr int chunk_inputs(Codes codes) { return is_quantised(codes) ? 128 : 64; }
constexpr int chunk_code_bytes(Codes codes) { return codes == Codes::kInt4 ? 1024 : 2048; }

// Floats are plain rows, so that cuBLASLt reads them too. Quantised matrices are [tile][chunk], and
// a chunk is its codes, then its fp16 scales, then any zero points, a byte each.
struct MatrixLayout {
  Codes codes;
  bool zero_points;
  int scale_sets;  // 0 for floats, 2 for blocks of 16, else 1: larger blocks repeat their scale
  int tiles;
  int chunks;

  constexpr int rows() const { return tiles * kTileRows; }
  constexpr int columns() const { return chunks * chunk_inputs(codes); }
  // The type of its inputs. All other matrices are multiplied in fp16.
  constexpr bool bfloat() const { return codes == Codes::kBFloat16; }

  // Tensor cores sum over inputs in any order that both operands share. So of each 32 inputs, lane
  // 4 * (row % 8) + n takes the nth 8, and a warp reads codes 16 bytes a lane. In 4 bits, those 8
  // are stored in the order 0 2 4 6 1 3 5 7, so that a mask gives two neighbours.
  constexpr int code_offset(int row, int input) const {
    const int lane = row % 8 * 4 + input % 32 / 8;
    const int byte = (row / 8 * 4 + input / 32) * (codes == Codes::kInt4 ? 4 : 8);
    return byte / 16 * 16 * kWarp + lane * 16 + byte % 16;
  }
  // Scales and zero points are [set][row % 8][row / 8][32 inputs].
  constexpr int scale_index(int row, int input) const {
    return (input / 16 & (scale_sets - 1)) * 64 + row % 8 * 8 + row / 8 * 4 + input / 32;
  }
  constexpr int scales_offset() const { return chunk_code_bytes(codes); }
  constexpr int zero_points_offset() const { return scales_offset() + scale_sets * 128; }
  constexpr int chunk_bytes() const {
    return zero_points_offset() + (zero_points ? scale_sets * 64 : 0);
  }
  constexpr size_t tile_bytes() const { return static_cast<size_t>(chunks) * chunk_bytes(); }
  constexpr size_t bytes() const { return tiles * tile_bytes(); }
};

// Positions in a KV page. For each layer and KV head it holds the keys and then the values, each
// as [position][head width] in fp16.
inline constexpr int kPageSize = 32;

// A head is padded with zeros to the first of these that holds it.
inline constexpr int kHeadWidths[] = {64, 96, 128, 256};

constexpr size_t head_page_values(int head_width) { return size_t{2} * kPageSize * head_width; }

// A row of a step.
struct Token {
  int position;    // negative for a row that only fills the batch up to its bucket
  int first_page;  // of its sequence, in the step's list
};

struct Page {
  uint16_t* kinds[2];  // for whole layers and for windowed ones; null where there is none
};

// Some consecutive queries of a sequence. Those of one KV head are numbered [token][head of group].
struct QueryTile {
  int first_row;  // of the sequence
  int first_query;
  int queries;
};

}  // namespace tokenmill::cuda
