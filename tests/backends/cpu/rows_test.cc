#include <cmath>

#include "backends/common/random_weights.h"
#include "backends/common/reference.h"
#include "backends/cpu/kernel_sets.h"
#include "backends/cpu/weights.h"
#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

TEST_EACH_KERNEL_SET(RowKernels);

TEST_P(RowKernels, NormaliseMatchesTheReference) {
  std::mt19937 random(3);
  for (const size_t size : {1, 31, 32, 33, 960}) {
    std::vector<float> x = random_floats(random, size, 5);
    const bool centred = size % 2 == 1;
    Norm norm{random_floats(random, size), 0.1F, centred,
              random_floats(random, centred ? size : 0)};
    const reference::Vector expected = reference::normalise(norm, {x.begin(), x.end()});
    const size_t padded = round_up(size, kBlock);
    x.resize(padded);
    norm.weight.resize(padded);
    norm.bias.resize(centred ? padded : 0);
    std::vector<float> y(padded, NAN);
    kernels().normalise(x.data(), rows_of(norm, size), y.data());
    EXPECT_LT(reference::relative_error(std::span(y).first(size), expected), 3e-7) << size;
    for (size_t i = size; i < padded; ++i) EXPECT_EQ(y[i], 0);
  }
}

TEST_P(RowKernels, ActivationsMatchTheReferenceOverTheWholeRange) {
  constexpr size_t kTokens = 60;
  const auto input = [](size_t i) { return static_cast<float>(i) * 0.123F - 118; };
  for (const Activation activation :
       {Activation::kSilu, Activation::kTanhGelu, Activation::kGelu}) {
    std::vector<float> rows(kTokens * 2 * kBlock, 1.5F);
    const auto at = [&](size_t i) -> float& { return rows[i / kBlock * 2 * kBlock + i % kBlock]; };
    for (size_t i = 0; i < kTokens * kBlock; ++i) at(i) = input(i);
    kernels().activate(activation, true, rows.data(), kTokens);
    // In GELU's negative tail the error is small beside the input, not the result.
    const double floor = activation == Activation::kSilu ? 1e-30 : 5e-7;
    for (size_t i = 0; i < kTokens * kBlock; ++i) {
      const double expected = 1.5 * reference::activate(activation, input(i));
      EXPECT_NEAR(at(i), expected, 5e-7 * std::abs(expected) + floor) << input(i);
    }
  }
}

TEST_P(RowKernels, Float16RoundsToEvenAndStaysFinite) {
  const float values[kBlock] = {1,        -2,    1 + 0x1p-11F, 1 + 0x3p-11F,
                                0x1p-24F, 65504, 1e9F,         -INFINITY};
  const uint16_t expected[kBlock] = {0x3C00, 0xC000, 0x3C00, 0x3C02,
                                     0x0001, 0x7BFF, 0x7BFF, 0xFBFF};
  Float16 halves[kBlock];
  kernels().to_float16(values, 1, halves);
  for (size_t i = 0; i < kBlock; ++i) EXPECT_EQ(halves[i].bits, expected[i]) << values[i];
}

}  // namespace
}  // namespace tokenmill::cpu
