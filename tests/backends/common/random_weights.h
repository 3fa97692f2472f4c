#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "model/transformer.h"

namespace tokenmill {

std::vector<float> random_floats(std::mt19937& random, size_t count, float deviation = 1);

// Seeded weights of any form, with their values worked out apart from Matrix's own decoding.
class RandomMatrix final : public Matrix {
 public:
  // With `extreme`, each row's codes are all the least or all the greatest.
  RandomMatrix(std::mt19937& random, size_t rows, size_t columns, const WeightForm& form,
               bool extreme = false);

  double at(size_t row, size_t column) const { return values_[row * columns() + column]; }

  void read_floats(size_t first_row, size_t count, float* values) const override;
  void read_blocks(size_t first_row, size_t count, const QuantisedRows& rows) const override;

 private:
  std::vector<float> values_;
  std::vector<uint8_t> codes_;
  std::vector<float> scales_;
  std::vector<uint8_t> zero_points_;
};

// Rotary tables whose frequencies fall by `ratio` from one pair to the next.
RotaryTables rotary_tables(size_t positions, size_t pairs, double ratio);

// Two layers with biases, and rotary tables for `positions` that turn `pairs` pairs of a head.
Transformer random_transformer(const Shape& shape, const WeightForm& form, size_t positions,
                               size_t pairs);

LowRank random_update(std::mt19937& random, const Shape& shape, const Site& site, size_t rank);

}  // namespace tokenmill
