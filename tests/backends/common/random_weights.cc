#include "backends/common/random_weights.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <utility>

namespace tokenmill {
namespace {

std::vector<float> rounded_to(FloatType type, std::vector<float> values) {
  std::vector<std::byte> bytes(values.size() * size_of(type));
  narrow(type, values.data(), values.size(), bytes.data());
  widen(type, bytes.data(), values.size(), values.data());
  return values;
}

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

RotaryTables rotary_tables(size_t positions, size_t pairs, double ratio) {
  std::vector<float> cos;
  std::vector<float> sin;
  for (size_t position = 0; position < positions; ++position) {
    for (size_t pair = 0; pair < pairs; ++pair) {
      const double angle = static_cast<double>(position) * std::pow(ratio, pair);
      cos.push_back(static_cast<float>(std::cos(angle)));
      sin.push_back(static_cast<float>(std::sin(angle)));
    }
  }
  return {matrix_of(cos, positions, pairs), matrix_of(sin, positions, pairs)};
}

LowRank random_update(std::mt19937& random, const Shape& shape, const Site& site, size_t rank) {
  const size_t inputs = size_of(site.role, shape).inputs;
  return {site, matrix_of(random_floats(random, rank * inputs, 0.2F), rank, inputs),
          matrix_of(random_floats(random, site.outputs * rank, 0.1F), site.outputs, rank)};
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
  const auto projection = [&](LinearRole role) {
    return linear(size_of(role, shape).outputs, size_of(role, shape).inputs);
  };
  Transformer model;
  model.shape = shape;
  model.embedding = linear(shape.vocab_size, hidden).weight;
  model.rotaries = {{rotary_tables(positions, pairs, 0.7)}};
  model.attention_scale = 0.3F;
  model.layers.resize(2);
  for (Layer& layer : model.layers) {
    const size_t kv_size = shape.kv_heads * shape.head_size;
    layer.attention_norm = norm();
    layer.qkv = stack({linear(shape.heads * shape.head_size, hidden), linear(kv_size, hidden),
                       linear(kv_size, hidden)});
    layer.attention_output = projection(LinearRole::kAttentionOutput);
    layer.feed_forward_norm = norm();
    layer.gate_up = projection(LinearRole::kGateUp);
    layer.down = projection(LinearRole::kDown);
  }
  model.final_norm = norm();
  model.head = projection(LinearRole::kHead);
  validate(model);
  return model;
}

}  // namespace tokenmill
