#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/float_types.h"

namespace tokenmill {

// How a matrix's values are stored. A quantised one is (code - zero point) * scale, with unsigned
// codes, and a scale and a zero point for each block of a row.
struct WeightForm {
  int bits = 0;                          // 4 or 8; 0 when the values are floats
  FloatType type = FloatType::kFloat32;  // of the values, or of the scales
  size_t block_size = 0;
  bool has_zero_points = false;   // otherwise each is 2^(bits - 1)
  bool int8_activations = false;  // whether its input may be rounded to int8

  bool quantised() const { return bits != 0; }
  bool operator==(const WeightForm&) const = default;
};

// Such as "bf16" or "int4, blocks of 32".
std::string describe(const WeightForm& form);

// Where Matrix::read_blocks writes its rows, one after another.
struct QuantisedRows {
  uint8_t* codes;        // code_bytes_per_row() a row; of two 4-bit codes, the first is the low one
  float* scales;         // blocks_per_row() a row
  uint8_t* zero_points;  // blocks_per_row() a row, a byte each; unused without has_zero_points
};

// A lazy source of weights, with a row for each output. Nothing is read until a backend asks, so
// that it can pack a few rows at a time. Several threads may read at once.
class Matrix {
 public:
  Matrix(size_t rows, size_t columns, WeightForm form)
      : rows_(rows), columns_(columns), form_(form) {}
  virtual ~Matrix() = default;

  size_t rows() const { return rows_; }
  size_t columns() const { return columns_; }
  const WeightForm& form() const { return form_; }
  size_t blocks_per_row() const;
  size_t code_bytes_per_row() const;  // the last block is padded

  // Writes columns() floats for each of `count` rows. Unless overridden, it expands read_blocks.
  virtual void read_floats(size_t first_row, size_t count, float* values) const;

  // For quantised forms alone.
  virtual void read_blocks(size_t first_row, size_t count, const QuantisedRows& rows) const;

  // The smallest type that holds every scale exactly. It may read them all to find out.
  virtual FloatType narrowest_scale_type() const { return form_.type; }

  // Gives back the memory that reading these rows took. They stay readable.
  virtual void release(size_t /*first_row*/, size_t /*count*/) const {}

 private:
  size_t rows_;
  size_t columns_;
  WeightForm form_;
};

using MatrixPtr = std::shared_ptr<const Matrix>;

// A matrix of values that are already in memory, a row after another.
MatrixPtr matrix_of(std::vector<float> values, size_t rows, size_t columns);

// One matrix of the parts' rows, in order. Fails unless they have one width. Parts of several forms
// take one that holds all their values exactly.
MatrixPtr stack_rows(std::vector<MatrixPtr> parts);

}  // namespace tokenmill
