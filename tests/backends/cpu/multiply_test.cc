#include <algorithm>
#include <cmath>
#include <memory>

#include "backends/common/random_weights.h"
#include "backends/common/reference.h"
#include "backends/cpu/kernel_sets.h"
#include "backends/cpu/projector.h"

namespace tokenmill::cpu {
namespace {

using enum FloatType;

std::vector<WeightForm> all_forms() {
  std::vector<WeightForm> forms = {{0, kFloat32}, {0, kFloat16}, {0, kBFloat16}};
  for (const int bits : {4, 8}) {
    forms.push_back({bits, kBFloat16, 64, true, true});
    forms.push_back({bits, kFloat32, 16, bits == 4, false});
    for (const bool int8_activations : {false, true}) {
      forms.push_back({bits, kBFloat16, 32, false, int8_activations});
      forms.push_back({bits, kFloat32, 32, true, int8_activations});
      forms.push_back({bits, kFloat16, bits == 4 ? 128U : 256U, true, int8_activations});
    }
  }
  return forms;
}

// A packed projection, and rows of inputs for it.
class Case {
 public:
  Case(const Kernels& kernels, const std::shared_ptr<RandomMatrix>& matrix, size_t tokens)
      : kernels_(kernels), linear_{matrix, {}}, inputs_(tokens, matrix->columns()) {
    memory_ = VirtualMemory(
        lay_out(*matrix, StripOrder::kPlain, matrix->form().type, kernels.panel_outputs).bytes());
    Team team(1);
    packed_ = pack(linear_, StripOrder::kPlain, kernels.panel_outputs, memory_.data(), team);
    packed_.int8_activations = matrix->form().int8_activations;
  }

  std::span<float> input(size_t token) const { return {inputs_[token], linear_.weight->columns()}; }

  // The sums of the first `tokens` inputs, a row each.
  std::vector<std::vector<float>> multiply(size_t tokens) const {
    const OwnUpdates none;
    const SequenceStep step{};
    const TokenRun run{0, tokens, 0, &step};
    ProjectionInput input(kernels_, inputs_.stride(), none);
    input.reset(packed_, {&run, 1});
    for (size_t token = 0; token < tokens; ++token) {
      input.write(token, 0, packed_.blocks, inputs_[token]);
    }
    const size_t stride = packed_.strips * kBlock;
    std::vector<float> sums(tokens * stride, NAN);
    input.multiply(0, packed_.strips, 0, tokens, sums.data());
    std::vector<std::vector<float>> rows;
    for (size_t token = 0; token < tokens; ++token) {
      const float* row = sums.data() + token * stride;
      rows.emplace_back(row, row + packed_.outputs);
    }
    return rows;
  }

  reference::Vector expected(size_t token) const {
    const std::span x = input(token);
    return reference::project(linear_, packed_.int8_activations
                                           ? reference::round_to_int8(x)
                                           : reference::Vector(x.begin(), x.end()));
  }

 private:
  const Kernels& kernels_;
  Linear linear_;
  Rows inputs_;
  VirtualMemory memory_;
  PackedLinear packed_;
};

// Each of up to 1,100 terms is rounded by 2^-24 of the running sum, and those errors add as a
// random walk.
constexpr double kTolerance = 2e-6;

TEST_EACH_KERNEL_SET(Multiply);

TEST_P(Multiply, MatchesTheReferenceWithTheSameBitsInEveryTile) {
  std::mt19937 random(1);
  // Enough for scales to become integers, as those of some panels here can.
  const size_t most_tokens = 33;
  for (const WeightForm& form : all_forms()) {
    // Either side of a block and a strip, and past the slices that prefill unpacks.
    for (const auto& [rows, columns] : {std::pair{31, 33}, {33, 31}, {64, 160}, {17, 1100}}) {
      SCOPED_TRACE(testing::Message() << describe(form) << ", int8 " << form.int8_activations
                                      << ", " << rows << " x " << columns);
      const Case test(kernels(), std::make_shared<RandomMatrix>(random, rows, columns, form),
                      most_tokens);
      for (size_t token = 0; token < most_tokens; ++token) {
        std::ranges::copy(random_floats(random, columns), test.input(token).begin());
      }
      const auto all = test.multiply(most_tokens);
      for (size_t token = 0; token < most_tokens; ++token) {
        ASSERT_LT(reference::relative_error(all[token], test.expected(token)), kTolerance);
      }
      for (size_t tokens = 1; tokens <= 2 * kernels().tile_tokens + 2; ++tokens) {
        ASSERT_EQ(test.multiply(tokens), std::vector(all.data(), all.data() + tokens)) << tokens;
      }
    }
  }
}

TEST(Packing, NarrowsFloatsOnlyWhereNothingIsLost) {
  Team team(2);
  std::vector<float> values(100 * 3, 1 + 0x1p-7F);
  EXPECT_EQ(stored_type(*matrix_of(values, 100, 3), team), kBFloat16);
  values.back() = 1 + 0x1p-8F;
  EXPECT_EQ(stored_type(*matrix_of(values, 100, 3), team), kFloat16);
  values.back() = 1 + 0x1p-11F;
  EXPECT_EQ(stored_type(*matrix_of(values, 100, 3), team), kFloat32);
}

// The first two strips fit any type, and are packed before the last value shows otherwise.
class LastScale final : public Matrix {
 public:
  explicit LastScale(float last) : Matrix(70, 32, {4, kFloat32, 32}), last_(last) {}

  void read_blocks(size_t first_row, size_t count, const QuantisedRows& out) const override {
    std::fill_n(out.codes, count * code_bytes_per_row(), 0x99);
    std::fill_n(out.scales, count, 0.25F);
    if (first_row + count == rows()) out.scales[count - 1] = last_;
  }

 private:
  float last_;
};

TEST(Packing, StartsAgainWhenALateScaleNeedsAWiderType) {
  const Kernels& kernels = portable::kKernels;
  for (const auto& [last, type] :
       {std::pair{0x1.02p-40F, kBFloat16}, {0x1.01p0F, kFloat16}, {0x1.002p0F, kFloat32}}) {
    const Linear linear{std::make_shared<LastScale>(last), {}};
    const VirtualMemory memory(
        lay_out(*linear.weight, StripOrder::kPlain, kFloat32, kernels.panel_outputs).bytes());
    Team team(1);
    const PackedLinear packed =
        pack(linear, StripOrder::kPlain, kernels.panel_outputs, memory.data(), team);
    EXPECT_EQ(packed.format.type, type);

    const std::vector<float> ones(kBlock, 1);
    std::vector<float> sums(3 * kBlock, NAN);
    kernels.multiply_floats({packed.weights, packed.format, 0, sums.size() / kernels.panel_outputs,
                             1, ones.data(), 1, sums.data()});
    std::vector<float> expected(69, 8);
    expected.push_back(32 * last);
    expected.resize(sums.size());
    EXPECT_EQ(sums, expected);
  }
}

TEST(Stacking, KeepsTheValuesOfPartsInAnyTwoForms) {
  std::mt19937 random(5);
  for (const WeightForm& first : all_forms()) {
    for (const WeightForm& second : all_forms()) {
      const auto top = std::make_shared<RandomMatrix>(random, 2, 70, first);
      const auto bottom = std::make_shared<RandomMatrix>(random, 1, 70, second);
      const MatrixPtr both = stack_rows({top, bottom});
      std::vector<float> values(3 * 70);
      // The base class expands the blocks, as a backend would.
      both->form().quantised() ? both->Matrix::read_floats(0, 3, values.data())
                               : both->read_floats(0, 3, values.data());
      for (size_t i = 0; i < values.size(); ++i) {
        ASSERT_EQ(values[i], i < 140 ? top->at(i / 70, i % 70) : bottom->at(0, i % 70))
            << describe(first) << " over " << describe(second);
      }
    }
  }
}

TEST_P(Multiply, ExtremeCodesDoNotSaturate) {
  std::mt19937 random(2);
  for (const WeightForm& form : all_forms()) {
    if (!form.int8_activations) continue;
    const Case test(kernels(), std::make_shared<RandomMatrix>(random, 32, 64, form, true), 32);
    for (size_t i = 0; i < 64; ++i) {
      test.input(0)[i] = 3;
      test.input(1)[i] = -3;
      test.input(2)[i] = i % 4 < 2 || i == 3 ? -3 : 3;  // the halves of a narrow sum pull apart
    }
    const auto sums = test.multiply(32);
    EXPECT_EQ(test.multiply(4), std::vector(sums.data(), sums.data() + 4)) << describe(form);
    for (size_t token = 0; token < 3; ++token) {
      EXPECT_LT(reference::relative_error(sums[token], test.expected(token)), kTolerance)
          << describe(form) << ", token " << token;
    }
    EXPECT_EQ(sums[3], std::vector<float>(32)) << "a row of zeros";
  }
}

}  // namespace
}  // namespace tokenmill::cpu
