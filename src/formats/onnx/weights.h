#pragma once

#include <cstddef>

#include "formats/onnx/tensor.h"
#include "model/matrix.h"

// Weight sources for the layouts that ONNX operators use. Callers have checked the tensors' sizes.
namespace tokenmill::onnx {

struct BlockTensors {
  FileBytes codes;
  FileBytes scales;       // of the form's type
  FileBytes zero_points;  // packed as the codes are
};

// MatMulNBits's bytes: a row for each output, whose codes are padded to whole blocks and whose zero
// points start on a byte.
MatrixPtr block_matrix(BlockTensors tensors, size_t rows, size_t columns, WeightForm form);

struct IntegerLayout {
  bool is_signed = false;
  bool transposed = false;  // each tensor has a column for each output, and not a row
};

// DequantizeLinear's plain tensors of 4- or 8-bit integers. Absent zero points are 0, so the form
// of unsigned codes must have zero points in any case.
MatrixPtr integer_matrix(BlockTensors tensors, size_t rows, size_t columns, WeightForm form,
                         IntegerLayout layout);

// MatMul's weight, which is stored as `columns` runs of `rows` values.
MatrixPtr transposed_matrix(FileBytes values, FloatType type, size_t rows, size_t columns);

// A row-major tensor of floats. A borrowed one is copied, since tables are read for the model's
// life.
MatrixPtr table_matrix(const Tensor& table);

// A matrix in the same form that owns its values.
MatrixPtr copied_matrix(const Matrix& source);

}  // namespace tokenmill::onnx
