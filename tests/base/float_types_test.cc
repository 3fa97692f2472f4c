#include "base/float_types.h"

#include <gtest/gtest.h>

#include <cmath>

namespace tokenmill {
namespace {

TEST(Float16, EveryFiniteValueConvertsAndRoundsToEven) {
  const auto value_of = [](int bits) {
    const int exponent = bits >> 10;
    return std::ldexp(static_cast<float>(bits % 1024 + (exponent > 0 ? 1024 : 0)),
                      std::max(exponent, 1) - 25);
  };
  for (uint16_t bits = 0; bits < 0x7C00; ++bits) {
    ASSERT_EQ(Float16{bits}.to_float(), value_of(bits));
    ASSERT_EQ(Float16::from(-value_of(bits)).bits, bits | 0x8000);
    const float halfway = (value_of(bits) + value_of(bits + 1)) / 2;
    ASSERT_EQ(Float16::from(halfway).bits, bits + bits % 2);
    ASSERT_EQ(Float16::from(std::nextafter(halfway, 0.0F)).bits, bits);
  }
}

TEST(Float16, KeepsInfinityAndNan) {
  EXPECT_EQ(Float16::from(1e6F).to_float(), INFINITY);
  EXPECT_TRUE(std::isnan(Float16::from(NAN).to_float()));
}

TEST(BFloat16, RoundsToEven) {
  EXPECT_EQ(BFloat16::from(1 + 0x1p-8F).to_float(), 1);
  EXPECT_EQ(BFloat16::from(1 + 0x3p-8F).to_float(), 1 + 0x1p-6F);
  EXPECT_TRUE(std::isnan(BFloat16::from(NAN).to_float()));
}

}  // namespace
}  // namespace tokenmill
