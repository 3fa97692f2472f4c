#include "formats/quantise.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace tokenmill {
namespace {

using Floats = std::vector<float>;

class FloatRows final : public Matrix {
 public:
  FloatRows(Floats values, size_t rows)
      : Matrix(rows, values.size() / rows, {}), values_(std::move(values)) {}

  void read_floats(size_t first_row, size_t count, float* values) const override {
    std::copy_n(&values_[first_row * columns()], count * columns(), values);
  }

 private:
  Floats values_;
};

struct Blocks {
  std::vector<int> codes;  // less the zero point
  Floats scales;
};

Blocks quantise(const Floats& values, int bits, size_t rows = 1, size_t first_row = 0) {
  const MatrixPtr matrix = quantised(std::make_shared<FloatRows>(values, rows), bits);
  const size_t count = rows - first_row;
  std::vector<uint8_t> bytes(count * matrix->code_bytes_per_row());
  Blocks blocks{{}, Floats(count * matrix->blocks_per_row())};
  matrix->read_blocks(first_row, count, {bytes.data(), blocks.scales.data(), nullptr});
  for (const int byte : bytes) {
    if (bits == 8) blocks.codes.push_back(byte - 128);
    if (bits == 4) blocks.codes.insert(blocks.codes.end(), {byte % 16 - 8, byte / 16 - 8});
  }
  return blocks;
}

void expect_block(const Floats& values, int bits, float scale, std::vector<int> codes) {
  const Blocks blocks = quantise(values, bits);
  codes.resize(32);
  EXPECT_EQ(blocks.scales, Floats{scale});
  EXPECT_EQ(blocks.codes, codes);
}

TEST(Quantise, Int8SpansPlusAndMinus127) {
  expect_block({-254, 254, 2.9, -3.1, 5}, 8, 2, {-127, 127, 1, -2, 2});
}

TEST(Quantise, Int4PutsTheExtremeAtMinus8) {
  expect_block({-16, 15.9, 3.1, 0}, 4, 2, {-8, 7, 2, 0});
  expect_block({16, -15.9, 3.1, 0}, 4, -2, {-8, 7, -2, 0});
}

TEST(Quantise, TheWorstRoundingOfAScaleDoesNotWrapACode) {
  // 1 + 2^-8 is halfway between two bf16 values, and goes down.
  expect_block({127 * 0x1.01p0F, -127 * 0x1.01p0F}, 8, 1, {127, -127});
  expect_block({-8 * 0x1.01p0F, 8 * 0x1.01p0F}, 4, 1, {-8, 7});
}

TEST(Quantise, VanishingValuesBecomeZeroAndBrokenOnesStayBroken) {
  for (const int bits : {4, 8}) {
    expect_block({0, -0.0F}, bits, 0, {});
    expect_block({1e-38F, -1e-44F}, bits, 0, {});
    EXPECT_TRUE(std::isnan(quantise({1, NAN, 2}, bits).scales[0]));
    EXPECT_TRUE(std::isinf(quantise({1, INFINITY}, bits).scales[0]));
  }
}

TEST(Quantise, EachCodeIsTheNearestForItsStoredScale) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::normal_distribution<float> normal;
  for (const int bits : {4, 8}) {
    for (const size_t columns : {1, 31, 32, 33, 100}) {
      Floats values(9 * columns);
      std::ranges::generate(values, [&] { return normal(random); });
      const Blocks blocks = quantise(values, bits, 9, 1);
      const size_t padded = blocks.codes.size() / 8;
      for (size_t i = 0; i < blocks.codes.size(); ++i) {
        const float scale = blocks.scales[i / 32];
        const size_t column = i % padded;
        const double value = column < columns ? values[(1 + i / padded) * columns + column] : 0;
        ASSERT_EQ(std::bit_cast<uint32_t>(scale) & 0xFFFF, 0);
        ASSERT_NEAR(blocks.codes[i], std::min(value / scale, bits == 4 ? 7.0 : 127.0), 0.5001)
            << bits << " bits, " << columns << " columns, code " << i;
      }
    }
  }
}

}  // namespace
}  // namespace tokenmill
