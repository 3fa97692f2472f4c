// These run on the plug-in that TOKENMILL_CUDA_LIB names, or else on the emulator.

#include "backends/cuda/cuda_runner.h"

#include <algorithm>
#include <numeric>

#include "backends/common/random_weights.h"
#include "backends/common/reference.h"
#include "backends/common/trials.h"
#include "base/os/environment.h"
#include "base/os/shared_library.h"
#include "support/expect_error.h"
#include "support/scoped_variable.h"

namespace tokenmill::cuda {
namespace {

class EmulatorByDefault : public testing::Environment {
  void SetUp() override {
    set_environment_default("TOKENMILL_CUDA_LIB",
                            (own_library_folder() / "libtokenmill-cuda-emulated.so").c_str());
  }
};
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const auto* const kEnvironment = testing::AddGlobalTestEnvironment(new EmulatorByDefault);

using enum FloatType;
constexpr WeightForm kBFloat = {.type = kBFloat16};
constexpr WeightForm kHalf = {.type = kFloat16};
constexpr WeightForm kInt4 = {4, kBFloat16, 32};

// A value is rounded some ten times on its way through two layers, by up to 2^-11 of itself in fp16
// and 2^-8 in bf16. The errors add as squares, and softmax may double them.
double tolerance(const WeightForm& form) { return 6 * (form == kBFloat ? 0x1p-8 : 0x1p-11); }

// A step of each kind: cuBLASLt with tiled attention, a fused norm for one token and for two, one
// group of tokens and two, and several passes. The last tokens' attention is split among blocks.
Chunks every_kind() { return {70, 1, 2, 5, 13, 40, 1, 3, 1, 1}; }

std::vector<float> run(const Transformer& model, const std::vector<Chunks>& chunks,
                       const Company& company = {}, const Options& options = {}) {
  return run_together(*make_runner(model, options), chunks, company);
}

// Over all positions, or a quarter of the worst one's if that is more, so that no kind of step
// hides among the others.
double error_of(const std::vector<float>& logits, const Transformer& model,
                const Company& company = {}) {
  const reference::Vector expected =
      reference::forward(model, random_tokens(0, company.length), company.long_rotary);
  const size_t vocab = model.shape.vocab_size;
  double worst = reference::relative_error(logits, expected);
  for (size_t first = 0; first < expected.size(); first += vocab) {
    const double error = reference::relative_error(std::span(logits).subspan(first, vocab),
                                                   {&expected[first], &expected[first] + vocab});
    worst = std::isnan(error) ? INFINITY : std::max(worst, error / 4);
  }
  return worst;
}

TEST(CudaForwardPass, MatchesTheReferenceInEveryForm) {
  const WeightForm forms[] = {kBFloat,
                              kHalf,
                              {},
                              kInt4,
                              {4, kFloat16, 16, true},
                              {4, kFloat32, 128, true},
                              {8, kFloat16, 32},
                              {8, kFloat32, 16, true}};
  Shape shape = kOddShape;
  shape.feed_forward_size = 150;  // past a chunk
  for (const WeightForm& form : forms) {
    Transformer model = random_transformer(shape, form, kTrialLength, 4);
    model.attention_scale = 0.1F;  // scores of a few units, as the tolerance assumes
    EXPECT_LT(error_of(run(model, {every_kind()}), model), tolerance(form)) << describe(form);
  }
}

TEST(CudaForwardPass, MatchesTheReferenceWithEveryVariation) {
  const Transformer gemma = like_gemma(kHalf);
  EXPECT_LT(error_of(run(gemma, {every_kind()}), gemma), tolerance(kHalf));
  EXPECT_LT(error_of(run(gemma, {{40, 1, 96}}), gemma), tolerance(kHalf));
  const Transformer phi = like_phi(kInt4);
  const Company company = {.long_rotary = true};
  EXPECT_LT(error_of(run(phi, {every_kind()}, company), phi, company), tolerance(kInt4));
}

TEST(CudaForwardPass, MatchesTheReferenceForEveryWidthOfHeadAndSizeOfGroup) {
  const Shape shapes[] = {{37, 40, 45, 3, 1, 80},
                          {37, 40, 45, 2, 2, 128},
                          {37, 40, 45, 2, 1, 256},
                          {37, 40, 45, 18, 1, 8}};
  for (const Shape& shape : shapes) {
    Transformer model = random_transformer(shape, kHalf, kTrialLength, shape.head_size / 2);
    model.attention_scale = 1 / std::sqrt(static_cast<float>(shape.head_size));
    EXPECT_LT(error_of(run(model, {{65, 68, 1, 2, 1}}), model), tolerance(kHalf))
        << shape.head_size;
  }
}

// Each warp has several chunks of a tile, and its ring goes round. The inputs of many tokens no
// longer fit in shared memory.
TEST(CudaForwardPass, MatchesTheReferenceInWideLayers) {
  const Company company = {.length = 21};
  for (const auto& [shape, form] : {std::pair(Shape{37, 2200, 45, 2, 1, 12}, kBFloat),
                                    std::pair(Shape{37, 16, 6500, 2, 1, 12}, kInt4)}) {
    Transformer model = random_transformer(shape, form, company.length, 4);
    model.layers.resize(1);
    EXPECT_LT(error_of(run(model, {{16, 1, 4}}, company), model, company), tolerance(form));
  }
}

// Blocks have several rounds of positions, and rows have both blocks with some and blocks without.
TEST(CudaForwardPass, AttendsOverManyPositions) {
  const Company company = {.length = 703};
  Transformer model = random_transformer({37, 16, 16, 2, 1, 12}, kHalf, company.length, 4);
  model.layers[1].window = 300;
  EXPECT_LT(error_of(run(model, {{700, 1, 2}}, company), model, company), tolerance(kHalf));
}

TEST(CudaForwardPass, KeepsTheSequencesOfARaggedBatchApart) {
  const Transformer model = like_gemma(kInt4);
  const std::vector<Chunks> chunks = {{61, 1, 1, 3, 1, 70}, {1, 1, 1, 9}, {30, 1, 1, 1, 0, 66}};
  EXPECT_LT(error_of(run(model, chunks), model), tolerance(kInt4));
  std::vector<Chunks> crowd(67, {1});
  const Company brief = {.length = 2};
  EXPECT_LT(error_of(run(model, crowd, brief), model, brief), tolerance(kInt4));
}

TEST(CudaForwardPass, AppliesTheLatestUpdateOfEachSiteToItsOwnRows) {
  const std::vector<LowRank> fixed = random_adapter(1).updates;
  const std::vector<LowRank> fallbacks = random_adapter(2).updates;
  const std::vector<LowRank> first = random_adapter(3).updates;
  const std::vector<LowRank> second = random_adapter(4).updates;
  const Company company{{{{}, {first[1], first[2]}}, {{}, {second.begin() + 2, second.end()}}},
                        {random_adapter(5)}};
  for (const WeightForm& form : {kInt4, kBFloat}) {
    Transformer model = random_transformer(kOddShape, form, kTrialLength, 4);
    model.low_ranks = {fixed[0]};
    for (const LowRank& update : fallbacks)
      model.adapter_slots.push_back({update.site, "", "", update});
    const std::vector<float> logits = run(model, {{120, 1, 2, 13, 1}, {1}}, company);
    model.low_ranks = {fixed[0],  fallbacks[0], first[1],  second[2],
                       second[3], second[4],    second[5], second[6]};
    // A, B and the values between them are rounded too.
    EXPECT_LT(error_of(logits, model), 2 * tolerance(form));
  }
}

TEST(CudaForwardPass, HasTheSameBitsWithGraphsAndWithout) {
  const Transformer model = like_gemma(kBFloat);
  const Company company{{random_adapter(1)}, {}, false, 40};
  const std::vector<Chunks> chunks = {{1, 3, 1, 17}, {1, 1, 0}};
  EXPECT_EQ(run(model, chunks, company, {.max_graph_batch = 64}),
            run(model, chunks, company, {.max_graph_batch = 0}));
}

TEST(CudaBest, AreTheHighestLogitsWithTheLowestIdsFirst) {
  Shape shape = {9000, 8, 8, 1, 1, 8};
  Transformer model = random_transformer(shape, kHalf, 8, 4);
  model.layers.resize(1);
  // Ties, in a row that takes two rounds.
  std::mt19937 random(1);
  std::vector<float> head = random_floats(random, 3000 * shape.hidden_size);
  const MatrixPtr third = matrix_of(head, 3000, shape.hidden_size);
  model.head = {stack_rows({third, third, third}), {}};
  const auto runner = make_runner(model, {});
  const PageId pages[] = {0, 1, 2};
  for (const PageId page : pages) runner->whole_pages().add(page);

  const int32_t tokens[] = {5, 8999};
  std::vector<float> logits(2 * shape.vocab_size);
  std::vector<Candidate> many(2 * runner->limits().max_best_count);
  Candidate one[1];
  const SequenceStep batch[] = {
      {.tokens = tokens, .pages = {{pages, 1}}, .logits = {}, .best = one, .best_count = 1},
      {.tokens = tokens, .pages = {{pages + 1, 1}}, .logits = logits},
      {.tokens = tokens,
       .pages = {{pages + 2, 1}},
       .logits = {},
       .best = many,
       .best_count = many.size() / 2}};
  runner->run(batch);

  for (size_t row = 0; row < 2; ++row) {
    const float* scores = &logits[row * shape.vocab_size];
    std::vector<int32_t> order(shape.vocab_size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int32_t token) { return scores[token]; });
    for (size_t rank = 0; rank < many.size() / 2; ++rank) {
      const Candidate& found = many[row * many.size() / 2 + rank];
      EXPECT_EQ(found.token, order[rank]);
      EXPECT_EQ(found.score, scores[order[rank]]);
    }
    if (row == 1) {
      EXPECT_EQ(one[0].token, order[0]);
    }
  }
}

TEST(CudaKv, IsReadBackFromACopyOfItsPage) {
  Transformer model = random_transformer(kOddShape, kHalf, 8, 4);
  model.layers[0].rotary.reset();
  const auto runner = make_runner(model, {});
  const PageId pages[] = {0, 1};
  for (const PageId page : pages) runner->whole_pages().add(page);
  const int32_t tokens[] = {3, 20};
  const SequenceStep step = {.tokens = tokens, .pages = {{pages, 1}}, .logits = {}};
  runner->run({&step, 1});
  runner->whole_pages().copy(0, 1);

  std::vector<float> embedded(kOddShape.hidden_size);
  model.embedding->read_floats(tokens[1], 1, embedded.data());
  const Layer& layer = model.layers[0];
  const reference::Vector qkv = reference::project(
      layer.qkv, reference::normalise(layer.attention_norm, {embedded.begin(), embedded.end()}));
  const size_t size = kOddShape.head_size;
  // The last position of the last KV head.
  for (const auto& [part, head] :
       {std::pair(CachePart::kKeys, 5), std::pair(CachePart::kValues, 7)}) {
    Tensor cache = runner->read_cache({{pages + 1, 1}}, 2, 0, part);
    EXPECT_LT(reference::relative_error(cache.floats().last(size),
                                        {&qkv[head * size], &qkv[head * size] + size}),
              tolerance(kHalf));
  }
}

TEST(CudaErrors, NameTheirCause) {
  EXPECT_TRUE(fails_with("CUDA device 99: there is no such device", [] { find_card(99); }));
  const ScopedVariable path("TOKENMILL_CUDA_LIB", "/no/such/plug-in.so");
  EXPECT_TRUE(fails_with("/no/such/plug-in.so", [] { find_card(0); }));

  Transformer model = random_transformer(kOddShape, kHalf, 8, 4);
  model.shape.head_size = 258;
  EXPECT_TRUE(fails_with("the head size is 258", [&] { check_supported(model); }));
  model.shape.hidden_size = 8193;
  EXPECT_TRUE(fails_with("the hidden size is 8193", [&] { check_supported(model); }));
}

// It has a size and no values, as nothing may be read before the model is refused.
TEST(CudaErrors, GiveBothFiguresForAModelThatDoesNotFit) {
  Transformer model = random_transformer(kOddShape, kHalf, 8, 4);
  model.layers[0].down.weight = std::make_shared<Matrix>(1 << 20, 1 << 20, kHalf);
  EXPECT_TRUE(
      fails_with("too little GPU memory: the model needs 220", [&] { make_runner(model, {}); }));
  EXPECT_TRUE(fails_with("MB free", [&] { make_runner(model, {}); }));
}

}  // namespace
}  // namespace tokenmill::cuda
