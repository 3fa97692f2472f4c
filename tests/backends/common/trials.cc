#include "backends/common/trials.h"

#include <algorithm>

#include "backends/common/random_weights.h"
#include "base/arithmetic.h"

namespace tokenmill {

std::vector<int32_t> random_tokens(size_t seed, size_t length) {
  std::mt19937 random(seed);
  std::vector<int32_t> tokens(length);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random() % kOddShape.vocab_size);
  return tokens;
}

Transformer like_gemma(const WeightForm& form) {
  std::mt19937 random(6);
  Transformer model = random_transformer(kOddShape, form, kTrialLength, 6);
  for (Layer& layer : model.layers) {
    for (auto* norm : {&layer.query_norm, &layer.key_norm}) {
      *norm = Norm{random_floats(random, kOddShape.head_size), 1e-6F};
    }
    for (auto* norm : {&layer.attention_output_norm, &layer.feed_forward_output_norm}) {
      *norm = Norm{random_floats(random, kOddShape.hidden_size), 1e-6F};
    }
  }
  model.rotaries.push_back({rotary_tables(kTrialLength, 3, 0.5)});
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

Transformer like_phi(const WeightForm& form) {
  std::mt19937 random(7);
  Shape shape = kOddShape;
  shape.gated = false;
  Transformer model = random_transformer(shape, form, kTrialLength, 2);
  for (Layer& layer : model.layers) {
    layer.attention_norm.centred = true;
    layer.attention_norm.bias = random_floats(random, shape.hidden_size, 0.1F);
    layer.feed_forward_norm.reset();
  }
  model.rotaries[0].long_tables = rotary_tables(kTrialLength, 2, 0.3);
  model.layers[1].rotary.reset();
  model.activation = Activation::kGelu;
  model.qkv_limit = 1.5F;
  return model;
}

Adapter random_adapter(size_t seed) {
  using enum LinearRole;
  std::mt19937 random(seed);
  const Site sites[] = {{0, kQkv, 0, 48},     {0, kQkv, 72, 24},   {1, kAttentionOutput, 0, 40},
                        {1, kGateUp, 45, 45}, {0, kGateUp, 0, 90}, {1, kDown, 0, 40},
                        {0, kHead, 0, 37}};
  Adapter adapter;
  for (size_t rank = 3; const Site& site : sites) {
    adapter.updates.push_back(random_update(random, kOddShape, site, rank += 3));
  }
  return adapter;
}

std::vector<float> run_together(Runner& runner, const std::vector<Chunks>& chunks,
                                const Company& company) {
  const size_t length = company.length;
  const size_t vocab = runner.limits().vocab_size;
  std::vector<AdapterPtr> adapters[2];
  for (const Adapter& adapter : company.own) adapters[0].push_back(runner.load_adapter(adapter));
  for (const Adapter& adapter : company.others) adapters[1].push_back(runner.load_adapter(adapter));
  std::vector<std::vector<int32_t>> texts;
  std::vector<std::vector<PageId>> pages(chunks.size());
  while (texts.size() < chunks.size()) texts.push_back(random_tokens(texts.size(), length));
  for (PageId page = 0; page < ceil_div(length, runner.limits().page_size) * chunks.size();
       ++page) {
    runner.whole_pages().add(page);
    if (PagePool* windowed = runner.windowed_pages()) windowed->add(page);
    pages[page % chunks.size()].push_back(page);
  }
  std::vector<float> logits(length * vocab);
  std::vector<float> ignored(vocab);
  std::vector<size_t> done(chunks.size());
  for (size_t step = 0; done[0] < length; ++step) {
    std::vector<SequenceStep> batch;
    for (size_t i = chunks.size(); i-- > 0;) {
      const size_t first = done[i];
      const size_t count = std::min(chunks[i][step % chunks[i].size()], length - first);
      if (count == 0) continue;
      done[i] += count;
      batch.push_back({std::span(texts[i]).subspan(first, count),
                       first,
                       {pages[i], pages[i]},
                       i == 0 ? std::span(logits).subspan(first * vocab, count * vocab)
                              : std::span(ignored).first(i == 1 ? vocab : 0)});
      batch.back().adapters = adapters[i > 0];
      batch.back().long_rotary = company.long_rotary;
      if (!company.memories.empty()) batch.back().memory = company.memories[i];
    }
    runner.run(batch);
  }
  return logits;
}

}  // namespace tokenmill
