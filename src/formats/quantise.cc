#include "formats/quantise.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include "formats/quads.h"

// These loops run over billions of weights at load. Each has a fixed length, no branch and a local
// destination, which is what GCC needs to vectorise it at -O2.
namespace tokenmill {
namespace {

constexpr size_t kBlockSize = 32;

using Block = std::array<float, kBlockSize>;

// At 1.5 * 2^23 a float's last place is 1, so adding it rounds, and leaves an integer in the low
// bits.
constexpr float kRounder = 0x1.8p23F;

// The value of greatest magnitude. With the sign bit moved to the bottom, floats order by magnitude
// as integers do, and an integer maximum vectorises where a float one may not.
float extreme_of(const float* block) {
  uint32_t greatest = 0;
  for (size_t i = 0; i < kBlockSize; ++i) {
    greatest = std::max(greatest, std::rotl(std::bit_cast<uint32_t>(block[i]), 1));
  }
  return std::bit_cast<float>(std::rotr(greatest, 1));
}

// The scale is rounded first, so that the codes make up for its error.
float storable(float scale) {
  const float stored = BFloat16::from(scale).to_float();
  return std::abs(stored) < std::numeric_limits<float>::min() ? 0 : stored;
}

float inverse_of(float scale) { return scale == 0 ? 0 : 1 / scale; }

// Returns the scale.
template <int Bits>
float quantise_block(const float* block, uint8_t* packed) {
  const float extreme = extreme_of(block);
  // 4-bit codes reach -8 but only +7, so the scale's sign puts the extreme on the longer side.
  const float scale = storable(Bits == 8 ? std::abs(extreme) / 127 : extreme / -8);
  const float inverse = inverse_of(scale);

  // Rounding the scale stretches a value by at most 2^-8, so 127 stays under 127.5.
  constexpr float kOffset = kRounder + (1 << (Bits - 1));
  uint8_t codes[kBlockSize];
  for (size_t i = 0; i < kBlockSize; ++i) {
    codes[i] = static_cast<uint8_t>(std::bit_cast<uint32_t>(block[i] * inverse + kOffset));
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

class RoundedMatrix : public Matrix {
 public:
  RoundedMatrix(MatrixPtr source, int bits)
      : Matrix(source->rows(), source->columns(),
               {.bits = bits,
                .type = FloatType::kBFloat16,
                .block_size = kBlockSize,
                .int8_activations = true}),
        source_(std::move(source)) {}

  const MatrixPtr& source() const { return source_; }

  void release(size_t first_row, size_t count) const override {
    source_->release(first_row, count);
  }

 private:
  MatrixPtr source_;
};

template <int Bits>
class NearestMatrix final : public RoundedMatrix {
 public:
  explicit NearestMatrix(MatrixPtr source) : RoundedMatrix(std::move(source), Bits) {}

  void read_blocks(size_t first_row, size_t count, const QuantisedRows& rows) const override {
    std::vector<float> values(blocks_per_row() * kBlockSize);  // zeros pad the last block
    uint8_t* codes = rows.codes;
    float* scales = rows.scales;
    for (size_t row = first_row; row < first_row + count; ++row) {
      source()->read_floats(row, 1, values.data());
      for (size_t column = 0; column < values.size(); column += kBlockSize) {
        *scales++ = quantise_block<Bits>(&values[column], codes);
        codes += kBlockSize * Bits / 8;
      }
    }
  }
};

// A row's blocks are rounded one after another. Its drift is the error so far in its output for
// each sample, and later blocks lean so as to cancel that. This is GPTQ's rule, which for moments
// of low rank takes a few operations a weight.
struct Step {
  size_t block = 0;
  alignas(Quad) std::array<Channel, kBlockSize> samples{};
  std::array<Block, kProbeTokens> leans{};  // what a unit of drift adds to each weight
  Block costs{};                            // of each weight's squared error, after later leaning
};

// The quadratic form that says what a drift will cost, once the blocks to come have cancelled what
// they can of it. With none to come it is the sum of squares.
class DriftCost {
 public:
  using Vector = std::array<double, kProbeTokens>;

  DriftCost() {
    for (size_t i = 0; i < kProbeTokens; ++i) form_[i][i] = 1;
  }

  Vector times(const Channel& drift) const {
    Vector product{};
    for (size_t i = 0; i < kProbeTokens; ++i) {
      for (size_t j = 0; j < kProbeTokens; ++j) product[j] += form_[i][j] * drift[i];
    }
    return product;
  }

  double of(const Channel& drift) const { return dot(times(drift), drift); }

  // Counts one more input among those to come.
  void add(const Channel& samples, double variance) {
    const Vector product = times(samples);
    const double gain = 1 / (variance + dot(product, samples));
    for (size_t i = 0; i < kProbeTokens; ++i) {
      for (size_t j = 0; j < kProbeTokens; ++j) form_[i][j] -= product[i] * product[j] * gain;
    }
  }

 private:
  static double dot(const Vector& a, const Channel& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  }

  std::array<Vector, kProbeTokens> form_{};
};

// Blocks with large inputs go first, since nothing makes up for the last ones' errors.
std::vector<Step> plan_steps(const InputMoments& inputs, size_t blocks) {
  std::vector<std::pair<double, size_t>> order(blocks);
  for (size_t column = 0; column < inputs.samples.size(); ++column) {
    auto& [energy, block] = order[column / kBlockSize];
    block = column / kBlockSize;
    energy += inputs.variances[column];
    for (const double sample : inputs.samples[column]) energy += sample * sample;
  }
  std::ranges::sort(order);

  std::vector<Step> steps(blocks);
  DriftCost cost;
  for (size_t from_end = 0; from_end < blocks; ++from_end) {
    Step& step = steps[blocks - 1 - from_end];
    step.block = order[from_end].second;
    const size_t first = step.block * kBlockSize;
    const size_t width = std::min(kBlockSize, inputs.samples.size() - first);
    const float* variances = &inputs.variances[first];
    std::copy_n(&inputs.samples[first], width, step.samples.begin());
    for (size_t i = 0; i < width; ++i) {
      step.costs[i] = static_cast<float>(variances[i] + cost.of(step.samples[i]));
    }
    for (size_t i = 0; i < width; ++i) cost.add(step.samples[i], variances[i]);
    for (size_t i = 0; i < width; ++i) {
      const DriftCost::Vector product = cost.times(step.samples[i]);
      for (size_t token = 0; token < kProbeTokens; ++token) {
        step.leans[token][i] = static_cast<float>(-product[token] / variances[i]);
      }
    }
  }
  return steps;
}

constexpr Quad kLeastCode = {-8, -8, -8, -8};
constexpr Quad kMostCode = {7, 7, 7, 7};

Quad rounded(Quad values) { return values + kRounder - kRounder; }

// As extreme_of, but faster and blind to NaNs.
float finite_extreme_of(const Block& values) {
  Quad low = load_quad(values.data());
  Quad high = low;
  TOKENMILL_EACH_QUAD
  for (size_t i = 4; i < kBlockSize; i += 4) {
    low = lesser(low, load_quad(&values[i]));
    high = greater(high, load_quad(&values[i]));
  }
  const float least = std::min(std::min(low[0], low[2]), std::min(low[1], low[3]));
  const float most = std::max(std::max(high[0], high[2]), std::max(high[1], high[3]));
  return std::copysign(std::max(most, -least), most + least);
}

// Tries the extreme at each of these codes, and fits a scale to the codes that result, by weighted
// least squares. Twice as many tries gain 3% in divergence. Which one wins is a coin's toss, so
// nothing here branches on it.
float best_scale(const Block& values, const Block& costs) {
  constexpr Quad kExtremeCodes = {-7, -7.49F, -8, -8.49F};
  constexpr float kTiny = 16 * std::numeric_limits<float>::min();
  const float extreme = finite_extreme_of(values);
  const Quad factors = std::abs(extreme) > kTiny ? kExtremeCodes / extreme : Quad{};
  Quads<16> products{};
  Quads<16> squares{};
  for (size_t i = 0; i < kBlockSize; i += 4) {
    const Quad value = load_quad(&values[i]);
    TOKENMILL_EACH_QUAD
    for (size_t trial = 0; trial < 4; ++trial) {
      const Quad codes = rounded(lesser(value * factors[trial], kMostCode));
      const Quad weighted = codes * load_quad(&costs[i]);
      products[trial] += weighted * value;
      squares[trial] += weighted * codes;
    }
  }
  const Quad product = sum_of_each(products);
  const Quad scales = product / (sum_of_each(squares) + kTiny);
  const Quad gains = scales * product;
  const size_t first = gains[1] > gains[0];
  const size_t second = 2 + (gains[3] > gains[2]);
  return storable(scales[first + (second - first) * (gains[second] > gains[first])]);
}

void lean(const float* weights, const Step& step, const Channel& drift, Block& targets) {
  Quads<kBlockSize> sums{};
  for (size_t token = 0; token < kProbeTokens; ++token) {
    add_multiple(sums, step.leans[token], drift[token]);
  }
  TOKENMILL_EACH_QUAD
  for (size_t i = 0; i < sums.size(); ++i) {
    store_quad(&targets[4 * i], load_quad(weights + 4 * i) + sums[i]);
  }
}

// Writes the codes nearest to `targets`, and returns their distances from `weights`.
Block round_block(const float* weights, const Block& targets, float scale, uint8_t* packed) {
  const float inverse = inverse_of(scale);
  Block codes;
  Block errors;
  TOKENMILL_EACH_QUAD
  for (size_t i = 0; i < kBlockSize; i += 4) {
    const Quad steps = load_quad(&targets[i]) * inverse;
    const Quad nearest = rounded(lesser(greater(steps, kLeastCode), kMostCode));
    store_quad(&codes[i], nearest);
    store_quad(&errors[i], nearest * scale - load_quad(weights + i));
  }
  uint8_t pairs[kBlockSize / 2];
  for (size_t i = 0; i < kBlockSize / 2; ++i) {
    const float pair = codes[2 * i] + 16 * codes[2 * i + 1] + (kRounder + 0x88);
    pairs[i] = static_cast<uint8_t>(std::bit_cast<uint32_t>(pair));
  }
  std::memcpy(packed, pairs, sizeof pairs);
  return errors;
}

void add_drift(const Block& errors, const Step& step, Channel& drift) {
  // Two sums, to hide the latency of adding.
  Quads<kProbeTokens> even{};
  Quads<kProbeTokens> odd{};
  for (size_t i = 0; i < kBlockSize; i += 2) {
    add_multiple(even, step.samples[i], errors[i]);
    add_multiple(odd, step.samples[i + 1], errors[i + 1]);
  }
  TOKENMILL_EACH_QUAD
  for (size_t i = 0; i < even.size(); ++i) {
    store_quad(&drift[4 * i], load_quad(&drift[4 * i]) + (even[i] + odd[i]));
  }
}

class FittedMatrix final : public RoundedMatrix {
 public:
  FittedMatrix(MatrixPtr source, const InputMoments& inputs)
      : RoundedMatrix(std::move(source), 4), steps_(plan_steps(inputs, blocks_per_row())) {}

  void read_blocks(size_t first_row, size_t count, const QuantisedRows& rows) const override {
    const size_t blocks = steps_.size();
    const size_t stride = blocks * kBlockSize;  // zeros pad the last block
    std::vector<float> weights(std::min(count, kGroup) * stride);
    for (size_t done = 0; done < count; done += kGroup) {
      const size_t group = std::min(kGroup, count - done);
      for (size_t row = 0; row < group; ++row) {
        source()->read_floats(first_row + done + row, 1, &weights[row * stride]);
      }
      round_rows(weights.data(), group, rows.codes + done * stride / 2,
                 rows.scales + done * blocks);
    }
  }

 private:
  // Rows that take each step together, which keeps it in cache and lets their work overlap.
  static constexpr size_t kGroup = 8;

  void round_rows(const float* weights, size_t count, uint8_t* codes, float* scales) const {
    Channel drifts[kGroup] = {};
    Block targets[kGroup];
    Block errors[kGroup];
    for (const Step& step : steps_) {
      const auto block_of = [&](size_t row) { return row * steps_.size() + step.block; };
      for (size_t row = 0; row < count; ++row) {
        lean(weights + block_of(row) * kBlockSize, step, drifts[row], targets[row]);
      }
      for (size_t row = 0; row < count; ++row) {
        scales[block_of(row)] = best_scale(targets[row], step.costs);
      }
      for (size_t row = 0; row < count; ++row) {
        const size_t block = block_of(row);
        errors[row] = round_block(weights + block * kBlockSize, targets[row], scales[block],
                                  codes + block * kBlockSize / 2);
      }
      for (size_t row = 0; row < count; ++row) {
        add_drift(errors[row], step, drifts[row]);
      }
    }
  }

  std::vector<Step> steps_;
};

}  // namespace

MatrixPtr quantised(MatrixPtr source, int bits) {
  if (bits == 4) return std::make_shared<NearestMatrix<4>>(std::move(source));
  return std::make_shared<NearestMatrix<8>>(std::move(source));
}

MatrixPtr source_of(const Matrix& rounded) {
  return dynamic_cast<const RoundedMatrix&>(rounded).source();
}

MatrixPtr quantised_for(MatrixPtr source, const InputMoments& inputs) {
  return std::make_shared<FittedMatrix>(std::move(source), inputs);
}

}  // namespace tokenmill
