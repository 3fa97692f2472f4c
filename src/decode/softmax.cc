#include "decode/softmax.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numbers>

// A beam search does this for a whole vocabulary, for each beam at each step. With the C library's
// exp, that took a third of a step of whisper-tiny.
namespace tokenmill {
namespace {

using Floats = float __attribute__((vector_size(16)));
using Words = uint32_t __attribute__((vector_size(16)));

// For x up to 0. It is 0 from -127 down.
Floats power_of_two(Floats x) {
  // At 1.5 * 2^23 a float's last place is 1, so the sum's low bits are the biased exponent of the
  // nearest whole power.
  constexpr float kShift = 0x1.8p23F + 127;
  x = x < -127 ? -127 : x;
  const Floats shifted = x + kShift;
  const Floats r = x - (shifted - kShift);
  // A minimax fit from -1/2 to 1/2.
  const Floats high = (r * 1.326473e-3F + 9.671513e-3F) * r + 5.550734e-2F;
  const Floats series = ((high * r + 0.2402224F) * r + 0.6931470F) * r + 1;
  return series * std::bit_cast<Floats>(std::bit_cast<Words>(shifted) << 23);
}

}  // namespace

double total_weight(std::span<const float> scores, float best) {
  constexpr size_t kGroup = 32;  // few enough to be summed in floats
  double total = 0;
  for (; scores.size() >= kGroup; scores = scores.subspan(kGroup)) {
    Floats sums = {};
    for (size_t i = 0; i < kGroup; i += 4) {
      Floats values;
      std::memcpy(&values, &scores[i], sizeof values);
      sums += power_of_two((values - best) * std::numbers::log2e_v<float>);
    }
    total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
  for (const float score : scores) total += std::exp(score - best);
  return total;
}

}  // namespace tokenmill
