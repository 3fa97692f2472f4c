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
    copy(tensors_.scales, out.scales);
    if (!form().has_zero_points) return;
    if (form().bits == 8) return copy(tensors_.zero_points, out.zero_points);
    const size_t blocks = blocks_per_row();
    for (size_t row = 0; row < count; ++row) {
      const auto pairs = rows_of(tensors_.zero_points, first_row + row, 1);
      for (size_t block = 0; block < blocks; ++block) {
        out.zero_points[row * blocks + block] =
            std::to_integer<uint8_t>(pairs[block / 2] >> (block % 2 * 4)) & 15;
      }
    }
  }

  FloatType narrowest_scale_type() const override {
    if (all_fit<fits_bfloat16>(tensors_.scales.bytes)) return FloatType::kBFloat16;
    return all_fit<fits_float16>(tensors_.scales.bytes) ? FloatType::kFloat16 : FloatType::kFloat32;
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

class TransposedMatrix final : public Matrix {
 public:
  TransposedMatrix(FileBytes values, size_t rows, size_t columns)
      : Matrix(rows, columns, {}), values_(std::move(values)) {}

  void read_floats(size_t first_row, size_t count, float* values) const override {
    for (size_t row = 0; row < count; row += kTileRows) {
      for (size_t column = 0; column < columns(); column += kTileColumns) {
        read_tile(first_row + row, std::min(kTileRows, count - row), column,
                  values + row * columns() + column);
      }
    }
  }

  // A row has a value on every page, so nothing can go until all have been read, in any order.
  void release(size_t /*first_row*/, size_t count) const override {
    if (rows_released_.fetch_add(count) % rows() + count < rows()) return;
    values_.release(values_.bytes);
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
      std::memcpy(tile[column], &values_.bytes[start * sizeof(float)], height * sizeof(float));
    }
    for (size_t row = 0; row < height; ++row, to += columns()) {
      for (size_t column = 0; column < width; ++column) to[column] = tile[column][row];
    }
  }

  FileBytes values_;
  mutable std::atomic<size_t> rows_released_ = 0;
};

class OwnedFloats final : public Matrix {
 public:
  OwnedFloats(size_t rows, size_t columns) : Matrix(rows, columns, {}), values_(rows * columns) {}

  float* data() { return values_.data(); }

  void read_floats(size_t first_row, size_t count, float* values) const override {
    std::copy_n(values_.data() + first_row * columns(), count * columns(), values);
  }

 private:
  std::vector<float> values_;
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

MatrixPtr transposed_matrix(FileBytes values, size_t rows, size_t columns) {
  return std::make_shared<TransposedMatrix>(std::move(values), rows, columns);
}

MatrixPtr table_matrix(const FileBytes& values, size_t rows, size_t columns) {
  if (!values.borrowed) {
    return mapped_matrix(values.mapping, values.bytes, FloatType::kFloat32, rows, columns);
  }
  auto copy = std::make_shared<OwnedFloats>(rows, columns);
  std::memcpy(copy->data(), values.bytes.data(), values.bytes.size());
  return copy;
}

MatrixPtr copied_matrix(const Matrix& source) {
  if (source.form().quantised()) return std::make_shared<OwnedBlocks>(source);
  auto copy = std::make_shared<OwnedFloats>(source.rows(), source.columns());
  source.read_floats(0, source.rows(), copy->data());
  return copy;
}

}  // namespace tokenmill::onnx
