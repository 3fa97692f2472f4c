#include "backends/cpu/packed_linear.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// From eight 4-bit codes in order to the order 0 4 1 5 2 6 3 7.
uint32_t interleave_halves(uint32_t word) {
  uint32_t differing = (word ^ word >> 8) & 0x0000FF00;
  word ^= differing | differing << 8;
  differing = (word ^ word >> 4) & 0x00F000F0;
  return word ^ (differing | differing << 4);
}

// Packs one strip at a time, through buffers that it keeps.
class StripPacker {
 public:
  StripPacker(const Matrix& source, const PackedLinear& packed, std::byte* memory)
      : source_(source), format_(packed.format), blocks_(packed.blocks), memory_(memory) {}

  void pack(size_t first_row, size_t rows, size_t strip) {
    format_.bits == 0 ? pack_floats(first_row, rows, strip) : pack_codes(first_row, rows, strip);
  }

 private:
  // The index, within a stream, of the first block of the panel that has this output.
  size_t first_block(size_t output) const { return output / format_.outputs * blocks_; }

  // Puts an output's items, of which the first `count` are given, each in its slice.
  template <size_t Size>
  void deal(const void* items, size_t count, size_t output) const {
    const PanelFormat format = format_;
    const auto* from = static_cast<const std::byte*>(items);
    std::byte* to =
        memory_ + first_block(output) * format.run_bytes + output % format.outputs * Size;
    for (size_t i = 0; i < count; ++i) {
      std::memcpy(to + i % kStreams * format.stream_bytes + i / kStreams * format.slice_bytes,
                  from + i * Size, Size);
    }
  }

  const std::byte* narrowed(const float* values, size_t count) {
    narrowed_.resize(count * size_of(format_.type));
    narrow(format_.type, values, count, narrowed_.data());
    return narrowed_.data();
  }

  void pack_floats(size_t first_row, size_t rows, size_t strip) {
    const size_t columns = source_.columns();
    floats_.resize(rows * columns);
    source_.read_floats(first_row, rows, floats_.data());
    for (size_t row = 0; row < rows; ++row) {
      const std::byte* values = narrowed(&floats_[row * columns], columns);
      format_.type == FloatType::kFloat32 ? deal<4>(values, columns, strip * kBlock + row)
                                          : deal<2>(values, columns, strip * kBlock + row);
    }
  }

  void pack_codes(size_t first_row, size_t rows, size_t strip) {
    const size_t row_words = source_.code_bytes_per_row() / 4;
    const size_t row_scales = source_.blocks_per_row();
    words_.resize(rows * row_words);
    floats_.resize(rows * row_scales);
    zero_points_.resize(rows * row_scales);
    source_.read_blocks(
        first_row, rows,
        {reinterpret_cast<uint8_t*>(words_.data()), floats_.data(), zero_points_.data()});
    if (format_.bits == 4) {
      for (uint32_t& word : words_) word = interleave_halves(word);
    }
    for (size_t row = 0; row < rows; ++row) {
      deal<4>(&words_[row * row_words], std::min(row_words, blocks_ * format_.bits),
              strip * kBlock + row);
      pack_scaling(row * row_scales, strip * kBlock + row);
    }
  }

  void pack_scaling(size_t first, size_t output) {
    const PanelFormat format = format_;
    const size_t size = size_of(format.type);
    const size_t lane = output % format.outputs;
    const size_t count = source_.blocks_per_row();
    const std::byte* scales = narrowed(&floats_[first], count);
    std::byte* to = memory_ + kStreams * format.stream_bytes +
                    output / format.outputs * format.groups * format.scaling_bytes;
    for (size_t group = 0; group < count; ++group, to += format.scaling_bytes) {
      size == 4 ? std::memcpy(to + lane * 4, scales + group * 4, 4)
                : std::memcpy(to + lane * 2, scales + group * 2, 2);
      if (!format.has_zero_points) continue;
      const int distance = zero_points_[first + group] - (1 << (format.bits - 1));
      to[format.outputs * size + lane] = static_cast<std::byte>(distance);
    }
  }

  const Matrix& source_;
  PanelFormat format_;
  size_t blocks_;
  std::byte* memory_;
  std::vector<float> floats_;
  std::vector<std::byte> narrowed_;
  std::vector<uint32_t> words_;
  std::vector<uint8_t> zero_points_;
};

PanelFormat panel_format(const WeightForm& form, FloatType type, size_t outputs, size_t panels,
                         size_t blocks) {
  const size_t slices = form.quantised() ? form.bits * kBlock / 32 : kBlock;
  const size_t slice_bytes = outputs * (form.quantised() ? 4 : size_of(type));
  const size_t run_bytes = slices / kStreams * slice_bytes;
  const size_t scaling_bytes =
      form.quantised() ? outputs * (size_of(type) + form.has_zero_points) : 0;
  // Streams a multiple of 4 KB apart would compete for the same sets of the cache.
  const size_t stream_bytes = round_up(panels * blocks * run_bytes, 4096) + 4096 / kStreams;
  const size_t group = form.quantised() ? form.block_size : kBlock;
  return {.outputs = outputs,
          .bits = form.bits,
          .type = type,
          .has_zero_points = form.has_zero_points,
          .slice_bytes = slice_bytes,
          .run_bytes = run_bytes,
          .scaling_bytes = scaling_bytes,
          .groups = ceil_div(blocks * kBlock, group),
          .group_shift = std::countr_zero(group),
          .stream_bytes = stream_bytes};
}

size_t halves(StripOrder order) { return order == StripOrder::kGated ? 2 : 1; }

// Stops at the first value that does not, which in weights trained in fp32 is the very first.
bool fits_bfloat16(const Matrix& matrix, Team& team) {
  std::atomic<bool> fits = true;
  std::vector<std::vector<float>> strips(team.size());
  team.for_each(ceil_div(matrix.rows(), kBlock), [&](size_t strip, size_t worker) {
    if (!fits) return;
    const size_t rows = std::min(kBlock, matrix.rows() - strip * kBlock);
    strips[worker].resize(rows * matrix.columns());
    matrix.read_floats(strip * kBlock, rows, strips[worker].data());
    uint32_t bits = 0;
    for (const float value : strips[worker]) bits |= std::bit_cast<uint32_t>(value);
    if ((bits & 0xFFFF) != 0) fits = false;
  });
  return fits;
}

}  // namespace

FloatType stored_type(const Matrix& matrix, Team& team) {
  const WeightForm& form = matrix.form();
  if (form.quantised()) return matrix.narrowest_scale_type();
  const bool narrows = form.type == FloatType::kFloat32 && fits_bfloat16(matrix, team);
  return narrows ? FloatType::kBFloat16 : form.type;
}

PackedLinear lay_out(const Matrix& matrix, StripOrder order, FloatType type, size_t panel_outputs) {
  PackedLinear packed;
  packed.order = order;
  packed.outputs = matrix.rows() / halves(order);
  packed.strips = ceil_div(packed.outputs, kBlock) * halves(order);
  packed.blocks = ceil_div(matrix.columns(), kBlock);
  const size_t panels = packed.strips * kBlock / panel_outputs;
  packed.format = panel_format(matrix.form(), type, panel_outputs, panels, packed.blocks);
  return packed;
}

PackedLinear pack(const Linear& source, StripOrder order, size_t panel_outputs, std::byte* zeroed,
                  Team& team) {
  const Matrix& matrix = *source.weight;
  PackedLinear packed = lay_out(matrix, order, stored_type(matrix, team), panel_outputs);
  packed.weights = zeroed;
  if (!source.bias.empty()) packed.bias.resize(packed.strips * kBlock);
  std::vector<StripPacker> packers(team.size(), StripPacker(matrix, packed, zeroed));
  team.for_each(packed.strips, [&](size_t strip, size_t worker) {
    const size_t first_output = strip / halves(order) * kBlock;
    const size_t first_row = strip % halves(order) * packed.outputs + first_output;
    const size_t rows = std::min(kBlock, packed.outputs - first_output);
    packers[worker].pack(first_row, rows, strip);
    if (!source.bias.empty()) {
      std::copy_n(&source.bias[first_row], rows, &packed.bias[strip * kBlock]);
    }
  });
  matrix.release(0, matrix.rows());
  return packed;
}

}  // namespace tokenmill::cpu
