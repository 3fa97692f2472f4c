#include "formats/mapped_matrix.h"

#include <utility>

#include "base/error.h"

namespace tokenmill {
namespace {

class MappedMatrix final : public Matrix {
 public:
  MappedMatrix(std::shared_ptr<const MappedFile> file, std::span<const std::byte> bytes,
               FloatType type, size_t rows, size_t columns)
      : Matrix(rows, columns, {.type = type}), file_(std::move(file)), bytes_(bytes) {}

  void read_floats(size_t first_row, size_t count, float* values) const override {
    widen(form().type, bytes_of(first_row, count).data(), count * columns(), values);
  }

  void release(size_t first_row, size_t count) const override {
    file_->release(bytes_of(first_row, count));
  }

 private:
  std::span<const std::byte> bytes_of(size_t first_row, size_t count) const {
    const size_t row_bytes = columns() * size_of(form().type);
    return bytes_.subspan(first_row * row_bytes, count * row_bytes);
  }

  std::shared_ptr<const MappedFile> file_;
  std::span<const std::byte> bytes_;
};

}  // namespace

MatrixPtr mapped_matrix(std::shared_ptr<const MappedFile> file, std::span<const std::byte> bytes,
                        FloatType type, size_t rows, size_t columns) {
  // Dividing first keeps the product from overflowing.
  const bool fits = columns == 0 || rows <= bytes.size() / size_of(type) / columns;
  if (!fits || rows * columns * size_of(type) != bytes.size()) {
    fail("{} has {} bytes for a matrix of {} x {} {} values", file->path().string(), bytes.size(),
         rows, columns, name_of(type));
  }
  return std::make_shared<MappedMatrix>(std::move(file), bytes, type, rows, columns);
}

}  // namespace tokenmill
