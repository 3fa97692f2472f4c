#include <algorithm>

#include "backends/common/random_weights.h"
#include "backends/common/reference.h"
#include "backends/common/trials.h"
#include "backends/cpu/cpu_runner.h"
#include "backends/cpu/kernel_sets.h"
#include "backends/cpu/speech_encoder.h"
#include "support/expect_error.h"

namespace tokenmill::cpu {
namespace {

constexpr WeightForm kInt8 = {8, FloatType::kBFloat16, 32, false, true};
constexpr size_t kMelBins = 7;
// Its frames take two steps, and it ends inside a page of its second span.
constexpr size_t kPositions = kAttentionSpan + 13;

SpeechModel like_whisper(const WeightForm& form) {
  std::mt19937 random(8);
  Shape shape = kOddShape;
  shape.gated = false;
  const size_t width = shape.hidden_size;
  const size_t queries = shape.heads * shape.head_size;
  const auto linear = [&](size_t rows, size_t columns) {
    return Linear{std::make_shared<RandomMatrix>(random, rows, columns, form),
                  random_floats(random, rows, 0.1F)};
  };
  const auto table = [&](size_t rows) {
    return matrix_of(random_floats(random, rows * width), rows, width);
  };
  SpeechModel model{{}, random_transformer(shape, form, kTrialLength, 1)};
  auto& [encoder, decoder] = model;
  decoder.rotaries.clear();
  for (Layer& layer : decoder.layers) layer.rotary.reset();
  encoder.first_convolution = linear(width, kConvolvedFrames * kMelBins);
  encoder.second_convolution = linear(width, kConvolvedFrames * width);
  encoder.positions = table(kPositions);
  encoder.body = {shape, 0.3F, Activation::kGelu, {decoder.layers[1]}, decoder.final_norm};
  decoder.positions = table(kTrialLength);
  for (Layer& layer : decoder.layers) {
    layer.cross_attention = {{random_floats(random, width), 1e-5F, true},
                             linear(queries, width),
                             linear(width, queries)};
    encoder.keys_and_values.push_back(linear(2 * shape.kv_heads * shape.head_size, width));
  }
  validate(model);
  return model;
}

std::vector<float> random_clips(size_t count) {
  std::mt19937 random(9);
  return random_floats(random, count * kMelBins * kPositions * kFramesPerPosition);
}

// The first text's logits. Text i hears clip `heard[i]`, in steps of sizes[i].
std::vector<float> run(const SpeechModel& model, const Options& options,
                       const std::vector<size_t>& sizes, const std::vector<size_t>& heard = {0}) {
  const auto clips = static_cast<int64_t>(std::ranges::max(heard)) + 1;
  std::vector<float> features = random_clips(clips);
  const std::vector<int64_t> shape = {clips, kMelBins, kPositions * kFramesPerPosition};
  const NamedTensors inputs = {
      {"audio_features", std::make_shared<Tensor>(ElementType::kFloat32, shape, features.data())},
      {"input_ids", std::make_shared<Tensor>(ElementType::kInt32, std::vector<int64_t>{clips, 1})}};
  const std::vector<EncodedPrompt> prompts =
      make_speech_encoder(model.encoder, model.decoder.shape, options)
          ->encode(inputs, std::atomic(false));
  Company company;
  std::vector<Chunks> chunks;
  for (size_t text = 0; text < sizes.size(); ++text) {
    chunks.push_back({sizes[text]});
    company.memories.push_back(prompts[heard[text]].memory.get());
  }
  return run_together(*make_runner(model.decoder, options), chunks, company);
}

TEST_EACH_KERNEL_SET(Speech);

TEST_P(Speech, MatchesTheReference) {
  const SpeechModel model = like_whisper(kInt8);
  static const reference::Vector expected = reference::forward(
      model.decoder, random_tokens(0), false, reference::hear(model.encoder, random_clips(1)));
  const auto error = [&](KvType kv_type, ActivationPrecision activations) {
    return reference::relative_error(
        run(model, {&kernels(), 2, kv_type, activations}, {kTrialLength}), expected);
  };
  EXPECT_LT(error(KvType::kFloat32, ActivationPrecision::kFloat32), 5e-6);
  EXPECT_LT(error(KvType::kFloat16, ActivationPrecision::kAuto), 5e-2);
  EXPECT_LT(error(KvType::kInt8, ActivationPrecision::kFloat32), 2e-2);
}

TEST_P(Speech, HasTheSameBitsForAnyChunksThreadsAndBatch) {
  const SpeechModel model = like_whisper(kInt8);
  for (const KvType kv_type : {KvType::kFloat16, KvType::kInt8}) {
    const auto on = [&](size_t threads) { return Options{&kernels(), threads, kv_type}; };
    const std::vector<float> at_once = run(model, on(1), {kTrialLength});
    EXPECT_EQ(run(model, on(2), {1}), at_once);
    EXPECT_EQ(run(model, on(3), {7, 7, 7}, {0, 0, 0}), at_once);
    EXPECT_EQ(run(model, on(5), {61, 1, 30}, {0, 1, 0}), at_once);
  }
}

TEST(CrossAttention, TakesNoUpdateThatIsMeantForAnotherProjection) {
  SpeechModel model = like_whisper({});
  std::mt19937 random(10);
  const Site head = {0, LinearRole::kHead, 0, kOddShape.vocab_size};
  model.decoder.low_ranks = {random_update(random, kOddShape, head, 4)};
  const reference::Vector expected = reference::forward(
      model.decoder, random_tokens(0), false, reference::hear(model.encoder, random_clips(1)));
  EXPECT_LT(reference::relative_error(run(model, {&select_kernels()}, {50}), expected), 5e-6);
}

TEST(CrossAttention, NeedsAMemoryAndPartsThatFit) {
  SpeechModel model = like_whisper({});
  const auto runner = make_runner(model.decoder, {&select_kernels()});
  EXPECT_TRUE(fails_with("needs audio", [&] { run_together(*runner, {{1}}); }));
  model.encoder.keys_and_values[1] = model.encoder.second_convolution;
  EXPECT_TRUE(fails_with("keys and values is 40 x 120", [&] { validate(model); }));
  model.decoder.layers[1].cross_attention = CrossAttention{};
  EXPECT_TRUE(fails_with("layer 1's cross-attention norm", [&] { validate(model); }));
}

}  // namespace
}  // namespace tokenmill::cpu
