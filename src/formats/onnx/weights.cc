#include "formats/onnx/weights.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "formats/mapped_matrix.h"

namespace tokenmill::onnx {
namespace {

bool fits_bfloat16(float value) { return (std::bit_cast<uint32_t>(value) & 0xFFFF) == 0; }

// It has no branches, unlike a conversion there and back, so a scan of millions is vectorised.
bool fits_float16(float value) {
  const float magnitude = std::fabs(value);
  const int in_range = magnitude <= 65504.0F;
  const int short_enough = (std::bit_cast<uint32_t>(value) & 0x1FFF) == 0;
  const int normal = magnitude >= 0x1p-14F;
  // Adding 0.5 rounds to a multiple of 2^-24, the subnormals' step.
  const int on_a_step = magnitude + 0.5F - 0.5F == magnitude;
  return (in_range & short_enough & (normal | on_a_step)) != 0;
}

template <bool (*fits)(float)>
bool all_fit(std::span<const std::byte> floats) {
  constexpr size_t kBytesBetweenExits = 4096;
  for (size_t start = 0; start < floats.size(); start += kBytesBetweenExits) {
    const size_t count = std::min(kBytesBetweenExits, floats.size() - start) / sizeof(float);
    unsigned misfits = 0;
    for (size_t i = 0; i < count; ++i) {
      float value = 0;
      std::memcpy(&value, floats.data() + start + i * sizeof value, sizeof value);
      misfits += !fits(value);
    }
    if (misfits != 0) return false;
  }
  return true;
}

FloatType narrowest_type(FloatType type, std::span<const std::byte> values) {
  if (type != FloatType::kFloat32) return type;
  if (all_fit<fits_bfloat16>(values)) return FloatType::kBFloat16;
  return all_fit<fits_float16>(values) ? FloatType::kFloat16 : FloatType::kFloat32;
}

// Of two 4-bit integers, the first is the low one.
template <int Bits>
uint8_t integer_at(const std::byte* packed, size_t index) {
  if (Bits == 8) return std::to_integer<uint8_t>(packed[index]);
  return std::to_integer<uint8_t>(packed[index / 2] >> (index % 2 * 4)) & 15;
}

// Packs `count` integers that lie `step` apart.
template <int Bits>
uint32_t gather_word(const std::byte* packed, size_t first, size_t step, size_t count) {
  uint32_t word = 0;
  if (step == 1 && count * Bits == 32 && first * Bits % 8 == 0) {
    std::memcpy(&word, packed + first * Bits / 8, sizeof word);
    return word;
  }
  for (size_t i = 0; i < count; ++i) {
    word |= uint32_t{integer_at<Bits>(packed, first + i * step)} << i * Bits;
  }
  return word;
}

// Transposes a square of integers, with a word for each of its rows, by swapping ever smaller
// parts.
template <int Bits>
void transpose(uint32_t (&words)[32 / Bits]) {
  uint32_t mask = 0x0000FFFF;
#pragma GCC unroll 3
  for (int shift = 16; shift >= Bits; shift /= 2, mask ^= mask << shift) {
    const int apart = shift / Bits;
#pragma GCC unroll 8
    for (int row = 0; row < 32 / Bits; ++row) {
      if ((row & apart) != 0) continue;
      const uint32_t differing = (words[row] >> shift ^ words[row + apart]) & mask;
      words[row] ^= differing << shift;
      words[row + apart] ^= differing;
    }
  }
}

// A transposed row has a value on every page, so nothing can go until all rows have been read, in
// any order.
class RowCounter {
 public:
  bool completes(size_t count, size_t rows) {
    return seen_.fetch_add(count) % rows + count >= rows;
  }

 private:
  std::atomic<size_t> seen_ = 0;
};

class BlockMatrix final : public Matrix {
 public:
  BlockMatrix(BlockTensors tensors, size_t rows, size_t columns, WeightForm form)
      : Matrix(rows, columns, form), tensors_(std::move(tensors)) {}

  void read_blocks(size_t first_row, size_t count, const QuantisedRows& out) const override {
    const auto copy = [&](const FileBytes& tensor, void* to) {
      const auto from = rows_of(tensor, first_row, count);
      if (!from.empty()) std::memcpy(to, from.data(), from.size());
    };
    copy(tensors_.codes, out.codes);
    widen(form().type, rows_of(tensors_.scales, first_row, count).data(), count * blocks_per_row(),
          out.scales);
    if (!form().has_zero_points) return;
    if (form().bits == 8) return copy(tensors_.zero_points, out.zero_points);
    const size_t blocks = blocks_per_row();
    for (size_t row = 0; row < count; ++row) {
      const auto pairs = rows_of(tensors_.zero_points, first_row + row, 1);
      for (size_t block = 0; block < blocks; ++block) {
        out.zero_points[row * blocks + block] = integer_at<4>(pairs.data(), block);
      }
    }
  }

  FloatType narrowest_scale_type() const override {
    return narrowest_type(form().type, tensors_.scales.bytes);
  }

  void release(size_t first_row, size_t count) const override {
    for (const FileBytes* tensor : {&tensors_.codes, &tensors_.scales, &tensors_.zero_points}) {
      tensor->release(rows_of(*tensor, first_row, count));
    }
  }

 private:
  std::span<const std::byte> rows_of(const FileBytes& tensor, size_t first, size_t count) const {
    const size_t row_size = tensor.bytes.size() / rows();
    return tensor.bytes.subspan(first * row_size, count * row_size);
  }

  BlockTensors tensors_;
};

template <int Bits>
class IntegerMatrix final : public Matrix {
 public:
  IntegerMatrix(BlockTensors tensors, size_t rows, size_t columns, WeightForm form,
                IntegerLayout layout)
      : Matrix(rows, columns, form), tensors_(std::move(tensors)), layout_(layout) {}

  void read_blocks(size_t first_row, size_t count, const QuantisedRows& out) const override {
    read_codes(first_row, count, out.codes);
    const size_t blocks = blocks_per_row();
    for (size_t block = 0; block < blocks; ++block) {
      for (size_t row = 0; row < count; ++row) {
        const size_t from = index_of(first_row + row, block, blocks);
        const size_t to = row * blocks + block;
        widen(form().type, &tensors_.scales.bytes[from * size_of(form().type)], 1, out.scales + to);
        if (form().has_zero_points) out.zero_points[to] = zero_point_at(from);
      }
    }
  }

  FloatType narrowest_scale_type() const override {
    return narrowest_type(form().type, tensors_.scales.bytes);
  }

  void release(size_t /*first_row*/, size_t count) const override {
    if (!released_.completes(count, rows())) return;
    for (const FileBytes* tensor : {&tensors_.codes, &tensors_.scales, &tensors_.zero_points}) {
      tensor->release(tensor->bytes);
    }
  }

 private:
  size_t index_of(size_t row, size_t column, size_t width) const {
    return layout_.transposed ? column * rows() + row : row * width + column;
  }

  // Flipping the sign bits adds 2^(Bits - 1), to codes and zero points alike.
  uint32_t sign_bits() const {
    if (!layout_.is_signed) return 0;
    return Bits == 4 ? 0x88888888 : 0x80808080;
  }

  uint8_t zero_point_at(size_t index) const {
    if (!tensors_.zero_points) return 0;
    return integer_at<Bits>(tensors_.zero_points.bytes.data(), index) ^ sign_bits() >> (32 - Bits);
  }

  // A word of each row at a time, so that the few lines of a transposed source stay in the cache.
  void read_codes(size_t first_row, size_t count, uint8_t* codes) const {
    constexpr size_t kPerWord = 32 / Bits;
    const std::byte* source = tensors_.codes.bytes.data();
    const size_t row_bytes = code_bytes_per_row();
    const size_t row_step = index_of(1, 0, columns());
    const size_t column_step = index_of(0, 1, columns());
    const uint32_t signs = sign_bits();
    const bool in_squares = layout_.transposed && (first_row | rows()) * Bits % 8 == 0;
    std::fill_n(codes, count * row_bytes, 0);
    for (size_t column = 0; column < columns(); column += kPerWord) {
      const size_t width = std::min(kPerWord, columns() - column);
      const size_t start = index_of(first_row, column, columns());
      const auto put = [&](size_t row, uint32_t word) {
        word ^= signs;
        std::memcpy(codes + row * row_bytes + column * Bits / 8, &word, sizeof word);
      };
      size_t row = 0;
      for (; in_squares && width == kPerWord && row + kPerWord <= count; row += kPerWord) {
        uint32_t square[kPerWord];
#pragma GCC unroll 8
        for (size_t i = 0; i < kPerWord; ++i) {
          std::memcpy(&square[i], source + (start + row + i * column_step) * Bits / 8, 4);
        }
        transpose<Bits>(square);
#pragma GCC unroll 8
        for (size_t i = 0; i < kPerWord; ++i) put(row + i, square[i]);
      }
      for (; row < count; ++row) {
        put(row, gather_word<Bits>(source, start + row * row_step, column_step, width));
      }
    }
  }

  BlockTensors tensors_;
  IntegerLayout layout_;
  mutable RowCounter released_;
};

class TransposedMatrix final : public Matrix {
 public:
  TransposedMatrix(FileBytes values, FloatType type, size_t rows, size_t columns)
      : Matrix(rows, columns, {.type = type}), values_(std::move(values)) {}

  void read_floats(size_t first_row, size_t count, float* values) const override {
    for (size_t row = 0; row < count; row += kTileRows) {
      for (size_t column = 0; column < columns(); column += kTileColumns) {
        read_tile(first_row + row, std::min(kTileRows, count - row), column,
                  values + row * columns() + column);
      }
    }
  }

  void release(size_t /*first_row*/, size_t count) const override {
    if (released_.completes(count, rows())) values_.release(values_.bytes);
  }

 private:
  // Strides are often multiples of 4 KiB, whose lines evict each other. By way of a tile, each line
  // is read whole and written whole.
  static constexpr size_t kTileRows = 64;
  static constexpr size_t kTileColumns = 16;

  void read_tile(size_t first_row, size_t height, size_t first_column, float* to) const {
    const size_t width = std::min(kTileColumns, columns() - first_column);
    float tile[kTileColumns][kTileRows];
    for (size_t column = 0; column < width; ++column) {
      const size_t start = (first_column + column) * rows() + first_row;
      widen(form().type, &values_.bytes[start * size_of(form().type)], height, tile[column]);
    }
    for (size_t row = 0; row < height; ++row, to += columns()) {
      for (size_t column = 0; column < width; ++column) to[column] = tile[column][row];
    }
  }

  FileBytes values_;
  mutable RowCounter released_;
};

class OwnedBlocks final : public Matrix {
 public:
  explicit OwnedBlocks(const Matrix& source)
      : Matrix(source.rows(), source.columns(), source.form()),
        codes_(rows() * code_bytes_per_row()),
        scales_(rows() * blocks_per_row()),
        zero_points_(form().has_zero_points ? scales_.size() : 0) {
    source.read_blocks(0, rows(), {codes_.data(), scales_.data(), zero_points_.data()});
  }

  void read_blocks(size_t first_row, size_t count, const QuantisedRows& out) const override {
    const auto copy = [&](const auto& values, auto* to) {
      const size_t row_size = values.size() / rows();
      std::copy_n(values.data() + first_row * row_size, count * row_size, to);
    };
    copy(codes_, out.codes);
    copy(scales_, out.scales);
    copy(zero_points_, out.zero_points);
  }

 private:
  std::vector<uint8_t> codes_;
  std::vector<float> scales_;
  std::vector<uint8_t> zero_points_;
};

}  // namespace

MatrixPtr block_matrix(BlockTensors tensors, size_t rows, size_t columns, WeightForm form) {
  return std::make_shared<BlockMatrix>(std::move(tensors), rows, columns, form);
}

MatrixPtr integer_matrix(BlockTensors tensors, size_t rows, size_t columns, WeightForm form,
                         IntegerLayout layout) {
  if (form.bits == 4) {
    return std::make_shared<IntegerMatrix<4>>(std::move(tensors), rows, columns, form, layout);
  }
  return std::make_shared<IntegerMatrix<8>>(std::move(tensors), rows, columns, form, layout);
}

MatrixPtr transposed_matrix(FileBytes values, FloatType type, size_t rows, size_t columns) {
  return std::make_shared<TransposedMatrix>(std::move(values), type, rows, columns);
}

MatrixPtr table_matrix(const Tensor& table) {
  const FloatType type = float_type_of(table.type);
  if (!table.data.borrowed) {
    return mapped_matrix(table.data.mapping, table.data.bytes, type, table.dims[0], table.dims[1]);
  }
  std::vector<float> values(table.count);
  widen(type, table.data.bytes.data(), values.size(), values.data());
  return matrix_of(std::move(values), table.dims[0], table.dims[1]);
}

MatrixPtr copied_matrix(const Matrix& source) {
  if (source.form().quantised()) return std::make_shared<OwnedBlocks>(source);
  std::vector<float> values(source.rows() * source.columns());
  source.read_floats(0, source.rows(), values.data());
  return matrix_of(std::move(values), source.rows(), source.columns());
}

}  // namespace tokenmill::onnx
