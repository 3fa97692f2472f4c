#include "backends/cpu/packed_linear.h"

#include <algorithm>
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

// Writes `count` consecutive items of `Size` bytes, `stride` bytes apart.
template <size_t Size>
void scatter(const void* items, size_t count, std::byte* to, size_t stride) {
  for (size_t i = 0; i < count; ++i) {
    std::memcpy(to + i * stride, static_cast<const std::byte*>(items) + i * Size, Size);
  }
}

// Packs one strip at a time, through buffers that it keeps.
class StripPacker {
 public:
  StripPacker(const Matrix& source, const PackedLinear& packed)
      : source_(source), format_(packed.format), blocks_(packed.blocks) {}

  void pack(size_t first_row, size_t rows, std::byte* strip) {
    format_.bits == 0 ? pack_floats(first_row, rows, strip) : pack_codes(first_row, rows, strip);
  }

 private:
  std::byte* panel_of(size_t row, std::byte* strip) const {
    return strip + row / format_.outputs * blocks_ * format_.block_bytes;
  }

  void scatter_floats(const float* values, size_t count, std::byte* to, size_t stride) {
    if (format_.type == FloatType::kFloat32) return scatter<4>(values, count, to, stride);
    narrowed_.resize(count * 2);
    narrow(format_.type, values, count, narrowed_.data());
    scatter<2>(narrowed_.data(), count, to, stride);
  }

  void pack_floats(size_t first_row, size_t rows, std::byte* strip) {
    const size_t columns = source_.columns();
    const size_t size = size_of(format_.type);
    floats_.resize(rows * columns);
    source_.read_floats(first_row, rows, floats_.data());
    for (size_t row = 0; row < rows; ++row) {
      scatter_floats(&floats_[row * columns], columns,
                     panel_of(row, strip) + row % format_.outputs * size, format_.outputs * size);
    }
  }

  void pack_codes(size_t first_row, size_t rows, std::byte* strip) {
    const size_t row_words = source_.code_bytes_per_row() / 4;
    const size_t row_scales = source_.blocks_per_row();
    words_.resize(rows * row_words);
    floats_.resize(rows * row_scales);
    zero_points_.resize(rows * row_scales);
    source_.read_blocks(
        first_row, rows,
        {reinterpret_cast<uint8_t*>(words_.data()), floats_.data(), zero_points_.data()});
    if (format_.bits == 4) std::ranges::transform(words_, words_.begin(), interleave_halves);
    for (size_t row = 0; row < rows; ++row) {
      std::byte* const panel = panel_of(row, strip);
      const size_t output = row % format_.outputs;
      const uint32_t* words = &words_[row * row_words];
      for (size_t block = 0; block < blocks_; ++block) {
        std::byte* to = panel + block * format_.block_bytes + output * 4;
        for (int word = 0; word < format_.bits; word += 4, words += 4, to += format_.outputs * 16) {
          scatter<4>(words, 4, to, format_.outputs * 4);
        }
      }
      pack_scales(row * row_scales, panel, output);
    }
  }

  // A source's block may be several of ours, and then each gets a copy of its scale.
  void pack_scales(size_t first, std::byte* panel, size_t output) {
    const size_t copies = source_.form().block_size / kBlock;
    const size_t stride = copies * format_.block_bytes;
    for (size_t copy = 0; copy < std::min(copies, blocks_); ++copy, panel += format_.block_bytes) {
      const size_t count = ceil_div(blocks_ - copy, copies);
      scatter_floats(&floats_[first], count,
                     panel + format_.scales_at + output * size_of(format_.type), stride);
      for (size_t i = 0; format_.has_zero_points && i < count; ++i) {
        const int distance = zero_points_[first + i] - (1 << (format_.bits - 1));
        panel[i * stride + format_.zero_points_at + output] = static_cast<std::byte>(distance);
      }
    }
  }

  const Matrix& source_;
  PanelFormat format_;
  size_t blocks_;
  std::vector<float> floats_;
  std::vector<std::byte> narrowed_;
  std::vector<uint32_t> words_;
  std::vector<uint8_t> zero_points_;
};

size_t halves(StripOrder order) { return order == StripOrder::kGated ? 2 : 1; }

}  // namespace

FloatType stored_type(const Matrix& matrix) {
  return matrix.form().quantised() ? matrix.narrowest_scale_type() : matrix.form().type;
}

PackedLinear lay_out(const Matrix& matrix, StripOrder order, FloatType type, size_t panel_outputs) {
  const WeightForm& form = matrix.form();
  PackedLinear packed;
  packed.format = panel_format(panel_outputs, form.bits, type, form.has_zero_points);
  packed.outputs = matrix.rows() / halves(order);
  packed.strips = ceil_div(packed.outputs, kBlock) * halves(order);
  packed.blocks = ceil_div(matrix.columns(), kBlock);
  return packed;
}

PackedLinear pack(const Linear& source, StripOrder order, size_t panel_outputs, std::byte* zeroed,
                  Team& team) {
  const Matrix& matrix = *source.weight;
  PackedLinear packed = lay_out(matrix, order, stored_type(matrix), panel_outputs);
  packed.weights = zeroed;
  if (!source.bias.empty()) packed.bias.resize(packed.strips * kBlock);
  std::vector<StripPacker> packers(team.size(), StripPacker(matrix, packed));
  team.for_each(packed.strips, [&](size_t strip, size_t worker) {
    const size_t first_output = strip / halves(order) * kBlock;
    const size_t first_row = strip % halves(order) * packed.outputs + first_output;
    const size_t rows = std::min(kBlock, packed.outputs - first_output);
    packers[worker].pack(first_row, rows, zeroed + strip * packed.strip_bytes());
    if (!source.bias.empty()) {
      std::copy_n(&source.bias[first_row], rows, &packed.bias[strip * kBlock]);
    }
  });
  matrix.release(0, matrix.rows());
  return packed;
}

}  // namespace tokenmill::cpu
