#include "backends/cpu/random_weights.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <utility>

namespace tokenmill::cpu {
namespace {

std::vector<float> rounded_to(FloatType type, std::vector<float> values) {
  std::vector<std::byte> bytes(values.size() * size_of(type));
  narrow(type, values.data(), values.size(), bytes.data());
  widen(type, bytes.data(), values.size(), values.data());
  return values;
}

class RotaryTable final : public Matrix {
 public:
  RotaryTable(size_t positions, size_t pairs, bool sines)
      : Matrix(positions, pairs, {}), sines_(sines) {}

  void read_floats(size_t first_row, size_t count, float* values) const override {
    for (size_t position = first_row; position < first_row + count; ++position) {
      for (size_t pair = 0; pair < columns(); ++pair) {
        const double angle = static_cast<double>(position) * std::pow(0.7, pair);
        *values++ = static_cast<float>(sines_ ? std::sin(angle) : std::cos(angle));
      }
    }
  }

 private:
  bool sines_;
};

}  // namespace

std::vector<float> random_floats(std::mt19937& random, size_t count, float deviation) {
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

RandomMatrix::RandomMatrix(std::mt19937& random, size_t rows, size_t columns,
                           const WeightForm& form, bool extreme)
    : Matrix(rows, columns, form) {
  const float deviation = 1 / std::sqrt(static_cast<float>(columns));
  if (!form.quantised()) {
    values_ = rounded_to(form.type, random_floats(random, rows * columns, deviation));
    return;
  }
  const int levels = 1 << form.bits;
  scales_ = rounded_to(form.type, random_floats(random, rows * blocks_per_row(),
                                                3 * deviation / static_cast<float>(levels)));
  while (zero_points_.size() < scales_.size()) {
    zero_points_.push_back(form.has_zero_points ? random() % levels : levels / 2);
  }
  codes_.resize(rows * code_bytes_per_row());
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      const auto code = static_cast<int>(extreme ? row % 2 * (levels - 1) : random() % levels);
      const size_t bit = column * form.bits;
      codes_[row * code_bytes_per_row() + bit / 8] |= code << bit % 8;
      const size_t block = row * blocks_per_row() + column / form.block_size;
      values_.push_back(static_cast<float>(code - zero_points_[block]) * scales_[block]);
    }
  }
}

void RandomMatrix::read_floats(size_t first_row, size_t count, float* values) const {
  std::copy_n(&values_[first_row * columns()], count * columns(), values);
}

void RandomMatrix::read_blocks(size_t first_row, size_t count, const QuantisedRows& rows) const {
  const size_t blocks = blocks_per_row();
  std::copy_n(&codes_[first_row * code_bytes_per_row()], count * code_bytes_per_row(), rows.codes);
  std::copy_n(&scales_[first_row * blocks], count * blocks, rows.scales);
  if (form().has_zero_points) {
    std::copy_n(&zero_points_[first_row * blocks], count * blocks, rows.zero_points);
  }
}

Transformer random_transformer(const Shape& shape, const WeightForm& form, size_t positions,
                               size_t pairs) {
  std::mt19937 random(positions);
  const auto linear = [&](size_t rows, size_t columns) {
    return Linear{std::make_shared<RandomMatrix>(random, rows, columns, form),
                  random_floats(random, rows, 0.1F)};
  };
  const auto norm = [&] { return Norm{random_floats(random, shape.hidden_size), 1e-5F}; };
  const size_t hidden = shape.hidden_size;
  Transformer model{.shape = shape,
                    .attention_scale = 0.3F,
                    .rotary = {std::make_shared<RotaryTable>(positions, pairs, false),
                               std::make_shared<RotaryTable>(positions, pairs, true)},
                    .embedding = linear(shape.vocab_size, hidden).weight,
                    .layers = {},
                    .final_norm = norm(),
                    .head = linear(shape.vocab_size, hidden)};
  for (int layer = 0; layer < 2; ++layer) {
    const size_t kv_size = shape.kv_heads * shape.head_size;
    model.layers.push_back({norm(),
                            stack({linear(shape.heads * shape.head_size, hidden),
                                   linear(kv_size, hidden), linear(kv_size, hidden)}),
                            linear(hidden, shape.heads * shape.head_size), norm(),
                            linear(2 * shape.feed_forward_size, hidden),
                            linear(hidden, shape.feed_forward_size)});
  }
  validate(model);
  return model;
}

}  // namespace tokenmill::cpu
