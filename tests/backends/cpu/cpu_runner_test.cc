#include "backends/cpu/cpu_runner.h"

#include <algorithm>

#include "backends/cpu/kernel_sets.h"
#include "backends/cpu/random_weights.h"
#include "backends/cpu/reference.h"
#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// Nothing here is a multiple of a block, and the tokens cross a span and several pages.
constexpr Shape kShape = {.vocab_size = 37,
                          .hidden_size = 40,
                          .feed_forward_size = 45,
                          .heads = 4,
                          .kv_heads = 2,
                          .head_size = 12};
constexpr size_t kLength = kAttentionSpan + 9;
constexpr WeightForm kInt4 = {4, FloatType::kBFloat16, 32, false, true};

std::vector<int32_t> random_tokens(size_t seed) {
  std::mt19937 random(seed);
  std::vector<int32_t> tokens(kLength);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random() % kShape.vocab_size);
  return tokens;
}

// Every position's logits for the first of `texts`. All run together, in steps of `chunks[i]`
// tokens each; the others ask for few logits or none, and their pages lie among the first's.
std::vector<float> run(const Transformer& model, const Options& options,
                       const std::vector<size_t>& chunks) {
  const auto runner = make_runner(model, options);
  std::vector<std::vector<int32_t>> texts;
  std::vector<std::vector<PageId>> pages(chunks.size());
  while (texts.size() < chunks.size()) texts.push_back(random_tokens(texts.size()));
  for (PageId page = 0; page < ceil_div(kLength, kPageSize) * chunks.size(); ++page) {
    runner->add_page(page);
    pages[page % chunks.size()].push_back(page);
  }
  const size_t vocab = kShape.vocab_size;
  std::vector<float> logits(kLength * vocab);
  std::vector<float> ignored(vocab);
  for (size_t step = 0; step * chunks[0] < kLength; ++step) {
    std::vector<SequenceStep> batch;
    for (size_t i = chunks.size(); i-- > 0;) {
      const size_t first = step * chunks[i];
      if (first >= kLength) continue;
      const size_t count = std::min(chunks[i], kLength - first);
      batch.push_back({std::span(texts[i]).subspan(first, count), first, pages[i],
                       i == 0 ? std::span(logits).subspan(first * vocab, count * vocab)
                              : std::span(ignored).first(i == 1 ? vocab : 0)});
    }
    runner->run(batch);
  }
  return logits;
}

TEST_EACH_KERNEL_SET(ForwardPass);

TEST_P(ForwardPass, MatchesTheReference) {
  const Transformer model = random_transformer(kShape, kInt4, kLength, 4);
  static const reference::Vector expected = reference::forward(model, random_tokens(0));
  const auto error = [&](FloatType kv_type, ActivationPrecision activations) {
    return reference::relative_error(run(model, {&kernels(), 2, kv_type, activations}, {kLength}),
                                     expected);
  };
  EXPECT_LT(error(FloatType::kFloat32, ActivationPrecision::kFloat32), 5e-6);
  // Rounding to 11 bits, and to 8, through two layers.
  EXPECT_LT(error(FloatType::kFloat16, ActivationPrecision::kFloat32), 3e-3);
  EXPECT_LT(error(FloatType::kFloat16, ActivationPrecision::kAuto), 5e-2);
}

TEST_P(ForwardPass, HasTheSameBitsForAnyChunksThreadsAndBatch) {
  for (const WeightForm& form : {kInt4, WeightForm{}}) {
    const Transformer model = random_transformer(kShape, form, kLength, 6);
    const FloatType kv_type = form.quantised() ? FloatType::kFloat16 : FloatType::kFloat32;
    const auto logits = [&](size_t threads, const std::vector<size_t>& chunks) {
      return run(model, {&kernels(), threads, kv_type}, chunks);
    };
    const std::vector<float> at_once = logits(1, {kLength});
    EXPECT_EQ(logits(2, {1}), at_once);
    EXPECT_EQ(logits(3, {7}), at_once);
    EXPECT_EQ(logits(5, {61, 1, 30}), at_once);
  }
}

}  // namespace
}  // namespace tokenmill::cpu
