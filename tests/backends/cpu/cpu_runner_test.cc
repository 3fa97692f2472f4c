#include "backends/cpu/cpu_runner.h"

#include <algorithm>
#include <tuple>

#include "backends/common/random_weights.h"
#include "backends/common/reference.h"
#include "backends/common/trials.h"
#include "backends/cpu/kernel_sets.h"

namespace tokenmill::cpu {
namespace {

static_assert(kTrialLength > kAttentionSpan);
constexpr WeightForm kInt4 = {4, FloatType::kBFloat16, 32, false, true};

// Each text has steps of one size.
std::vector<float> run(const Transformer& model, const Options& options,
                       const std::vector<size_t>& sizes, const Company& company = {}) {
  std::vector<Chunks> chunks(sizes.size());
  std::ranges::transform(sizes, chunks.begin(), [](size_t size) { return Chunks{size}; });
  return run_together(*make_runner(model, options), chunks, company);
}

TEST_EACH_KERNEL_SET(ForwardPass);

TEST_P(ForwardPass, MatchesTheReference) {
  const Transformer model = random_transformer(kOddShape, kInt4, kTrialLength, 4);
  static const reference::Vector expected = reference::forward(model, random_tokens(0));
  const auto error = [&](KvType kv_type, ActivationPrecision activations) {
    return reference::relative_error(
        run(model, {&kernels(), 2, kv_type, activations}, {kTrialLength}), expected);
  };
  EXPECT_LT(error(KvType::kFloat32, ActivationPrecision::kFloat32), 5e-6);
  // Rounding to 11 bits, and to 8, through two layers.
  EXPECT_LT(error(KvType::kFloat16, ActivationPrecision::kFloat32), 3e-3);
  EXPECT_LT(error(KvType::kFloat16, ActivationPrecision::kAuto), 5e-2);
  EXPECT_LT(error(KvType::kInt16, ActivationPrecision::kFloat32), 3e-3);
  EXPECT_LT(error(KvType::kInt8, ActivationPrecision::kFloat32), 2e-2);
}

TEST_P(ForwardPass, MatchesTheReferenceWithEveryVariation) {
  const Transformer gemma = like_gemma({});
  const Transformer phi = like_phi({});
  static const reference::Vector expected[] = {reference::forward(gemma, random_tokens(0)),
                                               reference::forward(phi, random_tokens(0), true)};
  const Options options{&kernels(), 2};
  EXPECT_LT(reference::relative_error(run(gemma, options, {kTrialLength}), expected[0]), 5e-6);
  EXPECT_LT(reference::relative_error(run(phi, options, {kTrialLength}, {.long_rotary = true}),
                                      expected[1]),
            5e-6);
}

TEST_P(ForwardPass, AppliesTheLatestUpdateOfEachSite) {
  Transformer model = random_transformer(kOddShape, {}, kTrialLength, 4);
  const std::vector<LowRank> fixed = random_adapter(1).updates;
  const std::vector<LowRank> fallbacks = random_adapter(2).updates;
  const std::vector<LowRank> first = random_adapter(3).updates;
  const std::vector<LowRank> second = random_adapter(4).updates;
  model.low_ranks = {fixed[0],  fallbacks[0], first[1],  second[2],
                     second[3], second[4],    second[5], second[6]};
  static const reference::Vector expected = reference::forward(model, random_tokens(0));

  model.low_ranks = {fixed[0]};
  for (const LowRank& update : fallbacks)
    model.adapter_slots.push_back({update.site, "", "", update});
  const Company company{{{{}, {first[1], first[2]}}, {{}, {second.begin() + 2, second.end()}}}};
  EXPECT_LT(
      reference::relative_error(run(model, {&kernels(), 2}, {kTrialLength}, company), expected),
      5e-6);
}

TEST_P(ForwardPass, RoundsUpdatesNoWorseThanActivations) {
  Transformer model = random_transformer(kOddShape, kInt4, kTrialLength, 4);
  model.low_ranks = random_adapter(1).updates;
  static const reference::Vector expected = reference::forward(model, random_tokens(0));
  EXPECT_LT(reference::relative_error(run(model, {&kernels(), 2}, {kTrialLength}), expected), 5e-2);
}

TEST_P(ForwardPass, HasTheSameBitsForAnyChunksThreadsAndBatch) {
  const Company adapted{{random_adapter(1)}, {random_adapter(2)}};
  const std::tuple<Transformer, Company, KvType> cases[] = {
      {random_transformer(kOddShape, kInt4, kTrialLength, 6), {}, KvType::kFloat16},
      {random_transformer(kOddShape, {}, kTrialLength, 6), adapted, KvType::kFloat32},
      {like_gemma(kInt4), adapted, KvType::kInt16},
      {like_gemma({}), {}, KvType::kInt8},
      {like_phi({}), {.long_rotary = true}, KvType::kFloat32}};
  for (const auto& [model, company, kv_type] : cases) {
    const auto logits = [&](size_t threads, const std::vector<size_t>& chunks) {
      return run(model, {&kernels(), threads, kv_type}, chunks, company);
    };
    const std::vector<float> at_once = logits(1, {kTrialLength});
    EXPECT_EQ(logits(2, {1}), at_once);
    EXPECT_EQ(logits(3, {7}), at_once);
    EXPECT_EQ(logits(5, {61, 1, 30}), at_once);
  }
}

}  // namespace
}  // namespace tokenmill::cpu
