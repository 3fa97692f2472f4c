#include "backends/cpu/encoder.h"

#include <future>

#include "backends/common/random_weights.h"
#include "backends/common/reference.h"
#include "backends/common/trials.h"
#include "backends/cpu/full_attention.h"
#include "backends/cpu/kernel_sets.h"
#include "support/expect_error.h"

namespace tokenmill::cpu {
namespace {

constexpr WeightForm kInt8 = {8, FloatType::kBFloat16, 32, false, true};
// It crosses a step, and ends inside a page of its third span.
constexpr size_t kTokens = kMaxStepTokens + 5;
const std::atomic<bool> kNever = false;

Encoder random_encoder(const WeightForm& form) {
  Shape shape = kOddShape;
  shape.gated = false;
  Transformer model = random_transformer(shape, form, 1, 1);
  std::mt19937 random(1);
  for (Layer& layer : model.layers) {
    layer.rotary.reset();
    layer.attention_norm.centred = true;
    layer.attention_norm.bias = random_floats(random, shape.hidden_size);
  }
  Encoder encoder{shape, model.attention_scale, Activation::kTanhGelu, model.layers,
                  model.final_norm};
  validate(encoder);
  return encoder;
}

std::vector<float> random_rows(size_t tokens = kTokens) {
  std::mt19937 random(2);
  return random_floats(random, tokens * kOddShape.hidden_size);
}

std::vector<float> encoded(const EncoderStack& stack, size_t tokens = kTokens) {
  std::vector<float> rows = random_rows(tokens);
  stack.run(rows, kNever);
  return rows;
}

TEST_EACH_KERNEL_SET(Encoding);

TEST_P(Encoding, MatchesTheReference) {
  const Encoder encoder = random_encoder(kInt8);
  static const reference::Vector expected = reference::encode(encoder, random_rows());
  const EncoderStack exact(encoder, {&kernels(), 2, {}, ActivationPrecision::kFloat32});
  EXPECT_LT(reference::relative_error(encoded(exact), expected), 5e-6);
  EXPECT_LT(
      reference::relative_error(encoded(exact, 1), reference::encode(encoder, random_rows(1))),
      5e-6);
  EXPECT_LT(reference::relative_error(encoded({encoder, {&kernels(), 2}}), expected), 5e-2);
}

TEST_P(Encoding, MapsRowsOfAnyWidth) {
  std::mt19937 random(3);
  const Linear linear = {
      std::make_shared<RandomMatrix>(random, 35, kOddShape.hidden_size, WeightForm{}),
      random_floats(random, 35)};
  const std::vector<float> in = random_rows();
  reference::Vector expected;
  for (size_t first = 0; first < in.size(); first += kOddShape.hidden_size) {
    const auto row = std::span(in).subspan(first, kOddShape.hidden_size);
    for (const double y : reference::project(linear, {row.begin(), row.end()}))
      expected.push_back(y);
  }
  std::vector<float> out(expected.size());
  LinearMap(linear, {&kernels(), 2}).apply(in, out, kNever);
  EXPECT_LT(reference::relative_error(out, expected), 1e-6);

  for (double& y : expected) y = reference::activate(Activation::kGelu, y);
  LinearMap(linear, {&kernels(), 2}, Activation::kGelu).apply(in, out, kNever);
  EXPECT_LT(reference::relative_error(out, expected), 1e-6);
}

TEST_P(Encoding, AttendsToEachRunsOwnBlockInEveryType) {
  constexpr Shape kShape = {.heads = 1, .kv_heads = 1, .head_size = 12};
  constexpr size_t kSize = kShape.head_size;
  const std::pair<KvType, double> bounds[] = {{KvType::kFloat32, 2e-6},
                                              {KvType::kFloat16, 2e-3},
                                              {KvType::kInt16, 2e-3},
                                              {KvType::kInt8, 3e-2}};
  for (const auto& [type, bound] : bounds) {
    std::mt19937 random(4);
    Team team(2);
    const Rows rows(2, kSize);
    std::vector<KvBlock> blocks;
    std::vector<reference::Vector> expected;
    for (const size_t positions : {150, 7}) {
      std::vector<float> both = random_floats(random, positions * 2 * kSize + kBlock);
      std::vector<reference::Vector> parts[2];
      for (size_t i = 0; i < 2 * positions; ++i) {
        parts[i % 2].emplace_back(&both[i * kSize], &both[(i + 1) * kSize]);
      }
      const std::vector<float> query = random_floats(random, kSize);
      std::ranges::copy(query, rows[blocks.size()]);
      expected.push_back(reference::attend({query.begin(), query.end()}, parts[0], parts[1]));
      KvBlock& block = blocks.emplace_back(KvFormat(kernels(), type, kSize), 1, positions);
      block.write(team, 0, 5, both.data(), 2 * kSize);
      block.write(team, 5, positions - 5, &both[10 * kSize], 2 * kSize);
    }
    const FullAttention::Run runs[] = {{0, 1, &blocks.front()}, {1, 1, &blocks.back()}};
    FullAttention(kShape, 1, {&kernels(), 2}).attend(team, runs, rows);
    for (const size_t row : {0, 1}) {
      EXPECT_LT(reference::relative_error({rows[row], kSize}, expected[row]), bound);
    }
  }
}

TEST(EncoderStack, GivesTheSameBitsToAnyThreadsAtOnce) {
  const Encoder encoder = random_encoder(kInt8);
  const EncoderStack shared(encoder, {&select_kernels(), 3});
  auto other = std::async(std::launch::async, [&] { return encoded(shared); });
  const std::vector<float> expected = encoded({encoder, {&select_kernels(), 1}});
  EXPECT_EQ(encoded(shared), expected);
  EXPECT_EQ(other.get(), expected);
}

TEST(EncoderStack, RefusesWhatItCannotRun) {
  Encoder encoder = random_encoder({});
  const EncoderStack stack(encoder, {&select_kernels()});
  std::vector<float> rows = random_rows();
  EXPECT_TRUE(fails_with("terminated", [&] { stack.run(rows, std::atomic(true)); }));
  EXPECT_TRUE(fails_with("not rows of 40", [&] { stack.run({rows.data(), 41}, kNever); }));
  encoder.layers[1].window = 8;
  EXPECT_TRUE(fails_with("layer 1", [&] { validate(encoder); }));
}

}  // namespace
}  // namespace tokenmill::cpu
