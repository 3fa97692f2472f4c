#include "model/matrix.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"

namespace tokenmill {
namespace {

class OwnedMatrix final : public Matrix {
 public:
  OwnedMatrix(std::vector<float> values, size_t rows, size_t columns)
      : Matrix(rows, columns, {}), values_(std::move(values)) {}

  void read_floats(size_t first_row, size_t count, float* values) const override {
    std::copy_n(values_.data() + first_row * columns(), count * columns(), values);
  }

 private:
  std::vector<float> values_;
};

int code_at(const uint8_t* codes, size_t column, int bits) {
  return bits == 8 ? codes[column] : codes[column / 2] >> (column % 2 * 4) & 15;
}

// The same values in a roomier form: floats, or more bits, smaller blocks or zero points.
class WidenedMatrix final : public Matrix {
 public:
  WidenedMatrix(MatrixPtr source, const WeightForm& form)
      : Matrix(source->rows(), source->columns(), form), source_(std::move(source)) {}

  void read_floats(size_t first_row, size_t count, float* values) const override {
    source_->read_floats(first_row, count, values);
  }

  void read_blocks(size_t first_row, size_t count, const QuantisedRows& rows) const override {
    const WeightForm& from = source_->form();
    const int shift = (1 << (form().bits - 1)) - (1 << (from.bits - 1));
    std::vector<uint8_t> codes(source_->code_bytes_per_row());
    std::vector<float> scales(source_->blocks_per_row());
    std::vector<uint8_t> zero_points(scales.size(), 1 << (from.bits - 1));
    for (size_t row = 0; row < count; ++row) {
      source_->read_blocks(first_row + row, 1, {codes.data(), scales.data(), zero_points.data()});
      uint8_t* out = rows.codes + row * code_bytes_per_row();
      for (size_t i = 0; i < code_bytes_per_row(); ++i) {
        out[i] = shift == 0 ? codes[i] : code_at(codes.data(), i, from.bits) + shift;
      }
      for (size_t block = 0; block < blocks_per_row(); ++block) {
        const size_t source_block = block * form().block_size / from.block_size;
        const size_t at = row * blocks_per_row() + block;
        rows.scales[at] = scales[source_block];
        if (form().has_zero_points) rows.zero_points[at] = zero_points[source_block] + shift;
      }
    }
  }

  FloatType narrowest_scale_type() const override { return source_->narrowest_scale_type(); }
  void release(size_t first_row, size_t count) const override {
    source_->release(first_row, count);
  }

 private:
  MatrixPtr source_;
};

WeightForm form_for_both(const WeightForm& a, const WeightForm& b) {
  if (a == b) return a;
  if (!a.quantised() || !b.quantised()) return {};
  return {.bits = std::max(a.bits, b.bits),
          .type = a.type == b.type ? a.type : FloatType::kFloat32,
          .block_size = std::gcd(a.block_size, b.block_size),
          .has_zero_points = a.has_zero_points || b.has_zero_points,
          .int8_activations = a.int8_activations && b.int8_activations};
}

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
      const int code = code_at(codes.data(), column, form_.bits);
      const size_t block = column / form_.block_size;
      *values++ = static_cast<float>(code - zero_points[block]) * scales[block];
    }
  }
}

void Matrix::read_blocks(size_t, size_t, const QuantisedRows&) const {
  throw std::logic_error("a matrix of floats has no blocks");
}

MatrixPtr matrix_of(std::vector<float> values, size_t rows, size_t columns) {
  return std::make_shared<OwnedMatrix>(std::move(values), rows, columns);
}

MatrixPtr stack_rows(std::vector<MatrixPtr> parts) {
  size_t rows = 0;
  WeightForm form = parts[0]->form();
  for (const MatrixPtr& part : parts) {
    if (part->columns() != parts[0]->columns()) {
      fail("projections of one input differ: {} columns against {}", parts[0]->columns(),
           part->columns());
    }
    rows += part->rows();
    form = form_for_both(form, part->form());
  }
  for (MatrixPtr& part : parts) {
    if (part->form() != form) part = std::make_shared<WidenedMatrix>(part, form);
  }
  return parts.size() == 1 ? parts[0] : std::make_shared<StackedMatrix>(std::move(parts), rows);
}

}  // namespace tokenmill
