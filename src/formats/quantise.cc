#include "formats/quantise.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

// These loops run over billions of weights at load. Each has a fixed length, no branch and a local
// destination, which is what GCC needs to vectorise it at -O2.
namespace tokenmill {
namespace {

constexpr size_t kBlockSize = 32;

// The value of greatest magnitude. With the sign bit moved to the bottom, floats order by magnitude
// as integers do, and an integer maximum vectorises where a float one may not.
float extreme_of(const float* block) {
  uint32_t greatest = 0;
  for (size_t i = 0; i < kBlockSize; ++i) {
    greatest = std::max(greatest, std::rotl(std::bit_cast<uint32_t>(block[i]), 1));
  }
  return std::bit_cast<float>(std::rotr(greatest, 1));
}

// Returns the scale. It is rounded first, so that the codes make up for its error.
template <int Bits>
float quantise_block(const float* block, uint8_t* packed) {
  const float extreme = extreme_of(block);
  // 4-bit codes reach -8 but only +7, so the scale's sign puts the extreme on the longer side.
  float scale = BFloat16::from(Bits == 8 ? std::abs(extreme) / 127 : extreme / -8).to_float();
  if (std::abs(scale) < std::numeric_limits<float>::min()) scale = 0;
  const float inverse = scale == 0 ? 0 : 1 / scale;

  // At 1.5 * 2^23 a float's last place is 1, so the addition rounds, and leaves the code in the low
  // byte. Rounding the scale stretches a value by at most 2^-8, so 127 stays under 127.5.
  constexpr float kRounder = 0x1.8p23F + (1 << (Bits - 1));
  uint8_t codes[kBlockSize];
  for (size_t i = 0; i < kBlockSize; ++i) {
    codes[i] = static_cast<uint8_t>(std::bit_cast<uint32_t>(block[i] * inverse + kRounder));
  }
  if constexpr (Bits == 8) {
    std::memcpy(packed, codes, sizeof codes);
  } else {
    for (uint8_t& code : codes) code = std::min<uint8_t>(code, 15);
    uint8_t pairs[kBlockSize / 2];
    for (size_t i = 0; i < kBlockSize / 2; ++i) pairs[i] = codes[2 * i] | codes[2 * i + 1] << 4;
    std::memcpy(packed, pairs, sizeof pairs);
  }
  return scale;
}

template <int Bits>
class QuantisedMatrix final : public Matrix {
 public:
  explicit QuantisedMatrix(MatrixPtr source)
      : Matrix(source->rows(), source->columns(),
               {.bits = Bits,
                .type = FloatType::kBFloat16,
                .block_size = kBlockSize,
                .int8_activations = true}),
        source_(std::move(source)) {}

  void read_blocks(size_t first_row, size_t count, const QuantisedRows& rows) const override {
    std::vector<float> values(blocks_per_row() * kBlockSize);  // zeros pad the last block
    uint8_t* codes = rows.codes;
    float* scales = rows.scales;
    for (size_t row = first_row; row < first_row + count; ++row) {
      source_->read_floats(row, 1, values.data());
      for (size_t column = 0; column < values.size(); column += kBlockSize) {
        *scales++ = quantise_block<Bits>(&values[column], codes);
        codes += kBlockSize * Bits / 8;
      }
    }
  }

  void release(size_t first_row, size_t count) const override {
    source_->release(first_row, count);
  }

 private:
  MatrixPtr source_;
};

}  // namespace

MatrixPtr quantised(MatrixPtr source, int bits) {
  if (bits == 4) return std::make_shared<QuantisedMatrix<4>>(std::move(source));
  return std::make_shared<QuantisedMatrix<8>>(std::move(source));
}

}  // namespace tokenmill
