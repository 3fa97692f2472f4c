#pragma once

#include <cstddef>

#include "formats/onnx/tensor.h"
#include "model/matrix.h"

// Weight sources for the layouts that ONNX operators use. Callers have checked the tensors' sizes.
namespace tokenmill::onnx {

// The tensors of MatMulNBits and GatherBlockQuantized, each with a row for each output.
struct BlockTensors {
  FileBytes codes;
  FileBytes scales;       // fp32
  FileBytes zero_points;  // packed as the codes are, but each row starts on a byte
};

MatrixPtr block_matrix(BlockTensors tensors, size_t rows, size_t columns, WeightForm form);

// MatMul's fp32 weight, which is stored as `columns` runs of `rows` values.
MatrixPtr transposed_matrix(FileBytes values, size_t rows, size_t columns);

// Row-major fp32 values. Borrowed ones are copied, since tables are read for the model's life.
MatrixPtr table_matrix(const FileBytes& values, size_t rows, size_t columns);

// A matrix in the same form that owns its values.
MatrixPtr copied_matrix(const Matrix& source);

}  // namespace tokenmill::onnx
