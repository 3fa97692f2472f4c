#include "model/matrix.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"

namespace tokenmill {
namespace {

class StackedMatrix final : public Matrix {
 public:
  StackedMatrix(std::vector<MatrixPtr> parts, size_t rows)
      : Matrix(rows, parts[0]->columns(), parts[0]->form()), parts_(std::move(parts)) {}

  void read_floats(size_t first_row, size_t count, float* values) const override {
    for_each_part(first_row, count, [&](const Matrix& part, size_t first, size_t n, size_t done) {
      part.read_floats(first, n, values + done * columns());
    });
  }

  void read_blocks(size_t first_row, size_t count, const QuantisedRows& rows) const override {
    for_each_part(first_row, count, [&](const Matrix& part, size_t first, size_t n, size_t done) {
      const size_t blocks = done * blocks_per_row();
      part.read_blocks(first, n,
                       {rows.codes + done * code_bytes_per_row(), rows.scales + blocks,
                        form().has_zero_points ? rows.zero_points + blocks : nullptr});
    });
  }

  FloatType narrowest_scale_type() const override {
    const FloatType type = parts_[0]->narrowest_scale_type();
    const auto agrees = [&](const MatrixPtr& part) { return part->narrowest_scale_type() == type; };
    return std::all_of(parts_.begin() + 1, parts_.end(), agrees) ? type : form().type;
  }

  void release(size_t first_row, size_t count) const override {
    for_each_part(first_row, count, [](const Matrix& part, size_t first, size_t n, size_t) {
      part.release(first, n);
    });
  }

 private:
  // Calls visit(part, its first row, its row count, rows already visited).
  template <class Visit>
  void for_each_part(size_t first_row, size_t count, Visit visit) const {
    size_t part_start = 0;
    for (const MatrixPtr& part : parts_) {
      const size_t first = std::max(first_row, part_start);
      const size_t end = std::min(first_row + count, part_start + part->rows());
      if (first < end) visit(*part, first - part_start, end - first, first - first_row);
      part_start += part->rows();
    }
  }

  std::vector<MatrixPtr> parts_;
};

}  // namespace

std::string describe(const WeightForm& form) {
  if (!form.quantised()) return std::string(name_of(form.type));
  return formatted("int{}, blocks of {}{}", form.bits, form.block_size,
                   form.has_zero_points ? ", zero points" : "");
}

size_t Matrix::blocks_per_row() const { return ceil_div(columns_, form_.block_size); }

size_t Matrix::code_bytes_per_row() const {
  return blocks_per_row() * form_.block_size * form_.bits / 8;
}

void Matrix::read_floats(size_t first_row, size_t count, float* values) const {
  std::vector<uint8_t> codes(code_bytes_per_row());
  std::vector<float> scales(blocks_per_row());
  std::vector<uint8_t> zero_points(blocks_per_row(), 1 << (form_.bits - 1));
  for (size_t row = first_row; row < first_row + count; ++row) {
    read_blocks(row, 1, {codes.data(), scales.data(), zero_points.data()});
    for (size_t column = 0; column < columns_; ++column) {
      const int code = form_.bits == 8 ? codes[column] : codes[column / 2] >> (column % 2 * 4) & 15;
      const size_t block = column / form_.block_size;
      *values++ = static_cast<float>(code - zero_points[block]) * scales[block];
    }
  }
}

void Matrix::read_blocks(size_t, size_t, const QuantisedRows&) const {
  throw std::logic_error("a matrix of floats has no blocks");
}

MatrixPtr stack_rows(std::vector<MatrixPtr> parts) {
  size_t rows = 0;
  for (const MatrixPtr& part : parts) {
    if (part->form() != parts[0]->form() || part->columns() != parts[0]->columns()) {
      fail("projections of one input differ: {} columns of {} against {} columns of {}",
           parts[0]->columns(), describe(parts[0]->form()), part->columns(),
           describe(part->form()));
    }
    rows += part->rows();
  }
  return parts.size() == 1 ? parts[0] : std::make_shared<StackedMatrix>(std::move(parts), rows);
}

}  // namespace tokenmill
