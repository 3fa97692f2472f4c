#include "backends/cpu/cpu_runner.h"

#include <algorithm>
#include <tuple>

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

// Who has which adapters in `run`, and the rotary regime.
struct Company {
  std::vector<Adapter> own = {};
  std::vector<Adapter> others = {};
  bool long_rotary = false;
};

// Every position's logits for the first of `texts`. All run together, in steps of `chunks[i]`
// tokens each; the others ask for few logits or none, and their pages lie among the first's.
std::vector<float> run(const Transformer& model, const Options& options,
                       const std::vector<size_t>& chunks, const Company& company = {}) {
  const auto runner = make_runner(model, options);
  std::vector<AdapterPtr> adapters[2];
  for (const Adapter& adapter : company.own) adapters[0].push_back(runner->load_adapter(adapter));
  for (const Adapter& adapter : company.others)
    adapters[1].push_back(runner->load_adapter(adapter));
  std::vector<std::vector<int32_t>> texts;
  std::vector<std::vector<PageId>> pages(chunks.size());
  while (texts.size() < chunks.size()) texts.push_back(random_tokens(texts.size()));
  for (PageId page = 0; page < ceil_div(kLength, kPageSize) * chunks.size(); ++page) {
    runner->whole_pages().add(page);
    if (PagePool* windowed = runner->windowed_pages()) windowed->add(page);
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
      batch.push_back({std::span(texts[i]).subspan(first, count),
                       first,
                       {pages[i], pages[i]},
                       i == 0 ? std::span(logits).subspan(first * vocab, count * vocab)
                              : std::span(ignored).first(i == 1 ? vocab : 0)});
      batch.back().adapters = adapters[i > 0];
      batch.back().long_rotary = company.long_rotary;
    }
    runner->run(batch);
  }
  return logits;
}

// Windows that end inside a tile and a span, norms on every part, caps and scales.
Transformer like_gemma(const WeightForm& form) {
  std::mt19937 random(6);
  Transformer model = random_transformer(kShape, form, kLength, 6);
  for (Layer& layer : model.layers) {
    for (auto* norm : {&layer.query_norm, &layer.key_norm}) {
      *norm = Norm{random_floats(random, kShape.head_size), 1e-6F};
    }
    for (auto* norm : {&layer.attention_output_norm, &layer.feed_forward_output_norm}) {
      *norm = Norm{random_floats(random, kShape.hidden_size), 1e-6F};
    }
  }
  model.rotaries.push_back({rotary_tables(kLength, 3, 0.5)});
  model.layers[0].rotary = 1;
  model.layers[0].window = 5;
  model.layers[1].window = 40;
  model.activation = Activation::kTanhGelu;
  model.embedding_scale = 3;
  model.block_scale = 0.7F;
  model.attention_cap = 2;
  model.logit_scale = 1.5F;
  model.logit_cap = 4;
  return model;
}

// Layer norm, blocks side by side, no gate, LongRoPE, a layer that does not turn, and a clamp.
Transformer like_phi(const WeightForm& form) {
  std::mt19937 random(7);
  Shape shape = kShape;
  shape.gated = false;
  Transformer model = random_transformer(shape, form, kLength, 2);
  for (Layer& layer : model.layers) {
    layer.attention_norm.centred = true;
    layer.attention_norm.bias = random_floats(random, shape.hidden_size, 0.1F);
    layer.feed_forward_norm.reset();
  }
  model.rotaries[0].long_tables = rotary_tables(kLength, 2, 0.3);
  model.layers[1].rotary.reset();
  model.activation = Activation::kGelu;
  model.qkv_limit = 1.5F;
  return model;
}

// Sites that start and end inside a ribbon, and ranks on both sides of one.
Adapter random_adapter(size_t seed) {
  using enum LinearRole;
  std::mt19937 random(seed);
  const Site sites[] = {{0, kQkv, 0, 48},     {0, kQkv, 72, 24},   {1, kAttentionOutput, 0, 40},
                        {1, kGateUp, 45, 45}, {0, kGateUp, 0, 90}, {1, kDown, 0, 40},
                        {0, kHead, 0, 37}};
  Adapter adapter;
  for (size_t rank = 3; const Site& site : sites) {
    adapter.updates.push_back(random_update(random, kShape, site, rank += 3));
  }
  return adapter;
}

TEST_EACH_KERNEL_SET(ForwardPass);

TEST_P(ForwardPass, MatchesTheReference) {
  const Transformer model = random_transformer(kShape, kInt4, kLength, 4);
  static const reference::Vector expected = reference::forward(model, random_tokens(0));
  const auto error = [&](KvType kv_type, ActivationPrecision activations) {
    return reference::relative_error(run(model, {&kernels(), 2, kv_type, activations}, {kLength}),
                                     expected);
  };
  EXPECT_LT(error(KvType::kFloat32, ActivationPrecision::kFloat32), 5e-6);
  // Rounding to 11 bits, and to 8, through two layers.
  EXPECT_LT(error(KvType::kFloat16, ActivationPrecision::kFloat32), 3e-3);
  EXPECT_LT(error(KvType::kFloat16, ActivationPrecision::kAuto), 5e-2);
  EXPECT_LT(error(KvType::kInt8, ActivationPrecision::kFloat32), 2e-2);
}

TEST_P(ForwardPass, MatchesTheReferenceWithEveryVariation) {
  const Transformer gemma = like_gemma({});
  const Transformer phi = like_phi({});
  static const reference::Vector expected[] = {reference::forward(gemma, random_tokens(0)),
                                               reference::forward(phi, random_tokens(0), true)};
  const Options options{&kernels(), 2};
  EXPECT_LT(reference::relative_error(run(gemma, options, {kLength}), expected[0]), 5e-6);
  EXPECT_LT(
      reference::relative_error(run(phi, options, {kLength}, {.long_rotary = true}), expected[1]),
      5e-6);
}

TEST_P(ForwardPass, AppliesTheLatestUpdateOfEachSite) {
  Transformer model = random_transformer(kShape, {}, kLength, 4);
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
  EXPECT_LT(reference::relative_error(run(model, {&kernels(), 2}, {kLength}, company), expected),
            5e-6);
}

TEST_P(ForwardPass, RoundsUpdatesNoWorseThanActivations) {
  Transformer model = random_transformer(kShape, kInt4, kLength, 4);
  model.low_ranks = random_adapter(1).updates;
  static const reference::Vector expected = reference::forward(model, random_tokens(0));
  EXPECT_LT(reference::relative_error(run(model, {&kernels(), 2}, {kLength}), expected), 5e-2);
}

TEST_P(ForwardPass, HasTheSameBitsForAnyChunksThreadsAndBatch) {
  const Company adapted{{random_adapter(1)}, {random_adapter(2)}};
  const std::tuple<Transformer, Company, KvType> cases[] = {
      {random_transformer(kShape, kInt4, kLength, 6), {}, KvType::kFloat16},
      {random_transformer(kShape, {}, kLength, 6), adapted, KvType::kFloat32},
      {like_gemma(kInt4), adapted, KvType::kFloat16},
      {like_gemma({}), {}, KvType::kInt8},
      {like_phi({}), {.long_rotary = true}, KvType::kFloat32}};
  for (const auto& [model, company, kv_type] : cases) {
    const auto logits = [&](size_t threads, const std::vector<size_t>& chunks) {
      return run(model, {&kernels(), threads, kv_type}, chunks, company);
    };
    const std::vector<float> at_once = logits(1, {kLength});
    EXPECT_EQ(logits(2, {1}), at_once);
    EXPECT_EQ(logits(3, {7}), at_once);
    EXPECT_EQ(logits(5, {61, 1, 30}), at_once);
  }
}

}  // namespace
}  // namespace tokenmill::cpu
