#include "backends/cuda/packed_matrix.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/arithmetic.h"
#include "base/os/quota.h"
#include "base/team.h"

namespace tokenmill::cuda {
namespace {

// Large enough that a copy's fixed cost is small, and small enough to stay in a core's cache.
constexpr size_t kBandBytes = size_t{1} << 20;

// From eight 4-bit codes in order to the order 0 2 4 6 1 3 5 7.
uint32_t evens_first(uint32_t word) {
  uint32_t differing = (word ^ word >> 4) & 0x00F000F0;
  word ^= differing | differing << 4;
  differing = (word ^ word >> 8) & 0x0000FF00;
  return word ^ (differing | differing << 8);
}

// Some of the source's rows, and where the first goes in a tile.
struct RowRun {
  size_t first;
  size_t count;
  int place;
};

void pack_floats(const Matrix& matrix, const MatrixLayout& layout, const RowRun& rows,
                 std::byte* tile) {
  const FloatType type = layout.bfloat() ? FloatType::kBFloat16 : FloatType::kFloat16;
  const size_t columns = matrix.columns();
  std::vector<float> values(rows.count * columns);
  matrix.read_floats(rows.first, rows.count, values.data());
  for (size_t row = 0; row < rows.count; ++row) {
    narrow(type, &values[row * columns], columns,
           tile + (rows.place + row) * layout.columns() * sizeof(uint16_t));
  }
}

template <Codes Kind>
void pack_codes(const Matrix& matrix, MatrixLayout layout, const RowRun& rows, std::byte* tile) {
  constexpr int kInputs = chunk_inputs(Kind);
  constexpr int kEightBytes = Kind == Codes::kInt4 ? 4 : 8;
  layout.codes = Kind;  // as a constant
  const size_t row_bytes = matrix.code_bytes_per_row();
  const size_t blocks = matrix.blocks_per_row();
  std::vector<uint8_t> codes(rows.count * row_bytes);
  std::vector<float> scales(rows.count * blocks);
  std::vector<uint8_t> zero_points(scales.size());
  matrix.read_blocks(rows.first, rows.count, {codes.data(), scales.data(), zero_points.data()});
  std::vector<uint16_t> halves(scales.size());
  narrow(FloatType::kFloat16, scales.data(), scales.size(),
         reinterpret_cast<std::byte*>(halves.data()));

  const int columns = static_cast<int>(matrix.columns());
  const int block_size = static_cast<int>(matrix.form().block_size);
  for (size_t row = 0; row < rows.count; ++row) {
    const int place = rows.place + static_cast<int>(row);
    for (int input = 0; input < columns; input += 8) {
      std::byte* to = tile + input / kInputs * layout.chunk_bytes() +
                      layout.code_offset(place, input % kInputs);
      const uint8_t* from = &codes[row * row_bytes + input / 8 * kEightBytes];
      if constexpr (Kind == Codes::kInt4) {
        uint32_t word = 0;
        std::memcpy(&word, from, sizeof word);
        word = evens_first(word);
        std::memcpy(to, &word, sizeof word);
      } else {
        std::memcpy(to, from, kEightBytes);
      }
    }
    for (int input = 0; input < columns; input += 32 / layout.scale_sets) {
      std::byte* chunk = tile + input / kInputs * layout.chunk_bytes();
      const int index = layout.scale_index(place, input % kInputs);
      const size_t block = row * blocks + input / block_size;
      std::memcpy(chunk + layout.scales_offset() + 2 * index, &halves[block], 2);
      if (layout.zero_points)
        chunk[layout.zero_points_offset() + index] = std::byte{zero_points[block]};
    }
  }
}

}  // namespace

size_t host_threads() {
  static const size_t threads = std::min(usable_cores(), Team::kMaxSize);
  return threads;
}

Packing packing_of(const Matrix& matrix, bool gated) {
  const WeightForm& form = matrix.form();
  return {.gated = gated, .bfloat = !form.quantised() && form.type == FloatType::kBFloat16};
}

MatrixLayout lay_out(const Matrix& matrix, const Packing& packing) {
  const WeightForm& form = matrix.form();
  const Codes floats = packing.bfloat ? Codes::kBFloat16 : Codes::kFloat16;
  const Codes codes = form.bits == 0 ? floats : form.bits == 4 ? Codes::kInt4 : Codes::kInt8;
  return {.codes = codes,
          .zero_points = form.has_zero_points,
          .scale_sets = form.bits == 0         ? 0
                        : form.block_size < 32 ? 2
                                               : 1,
          .tiles = static_cast<int>(round_up(matrix.rows(), packing.row_multiple) / kTileRows),
          .chunks = static_cast<int>(ceil_div(matrix.columns(), chunk_inputs(codes)))};
}

void pack_tile(const Matrix& matrix, const Packing& packing, size_t tile,
               std::span<std::byte> zeroed) {
  const MatrixLayout layout = lay_out(matrix, packing);
  const size_t halves = packing.gated ? 2 : 1;
  const size_t outputs = matrix.rows() / halves;
  const size_t each = kTileRows / halves;
  for (size_t half = 0; half < halves && tile * each < outputs; ++half) {
    const RowRun rows = {half * outputs + tile * each, std::min(each, outputs - tile * each),
                         static_cast<int>(half * each)};
    if (layout.codes == Codes::kInt4) {
      pack_codes<Codes::kInt4>(matrix, layout, rows, zeroed.data());
    } else if (layout.codes == Codes::kInt8) {
      pack_codes<Codes::kInt8>(matrix, layout, rows, zeroed.data());
    } else {
      pack_floats(matrix, layout, rows, zeroed.data());
    }
  }
}

PackedMatrix pack(const Gpu& gpu, const Matrix& matrix, const Packing& packing) {
  const MatrixLayout layout = lay_out(matrix, packing);
  PackedMatrix packed = {layout, gpu.allocate(layout.bytes())};
  const size_t tiles = layout.tiles;
  const size_t tile_bytes = layout.tile_bytes();
  Team team(host_threads());
  const size_t band_tiles =
      std::clamp<size_t>(tiles / team.size(), 1, ceil_div(kBandBytes, tile_bytes));
  std::vector<std::vector<std::byte>> bands(team.size());
  team.for_each(ceil_div(tiles, band_tiles), [&](size_t index, size_t worker) {
    const size_t first = index * band_tiles;
    const size_t count = std::min(band_tiles, tiles - first);
    std::vector<std::byte>& band = bands[worker];
    band.assign(count * tile_bytes, {});
    for (size_t tile = 0; tile < count; ++tile) {
      pack_tile(matrix, packing, first + tile,
                std::span(band).subspan(tile * tile_bytes, tile_bytes));
    }
    gpu.upload(packed.bytes.data() + first * tile_bytes, band);
  });
  matrix.release(0, matrix.rows());
  return packed;
}

}  // namespace tokenmill::cuda
