#include <cmath>

#include "backends/cpu/kernel_sets.h"
#include "backends/cpu/kv_cache.h"
#include "backends/cpu/random_weights.h"
#include "backends/cpu/reference.h"
#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

Transformer one_head(size_t size) {
  Transformer model;
  model.shape = {.kv_heads = 1, .head_size = size};
  model.layers.resize(1);
  return model;
}

// One span of one head, filled with values that fp16 holds exactly.
struct FilledSpan {
  FilledSpan(std::mt19937& random, const Kernels& kernels, FloatType type, size_t size)
      : cache(one_head(size), {.kernels = &kernels, .kv_type = type}) {
    std::vector<PageId> ids;
    for (size_t position = 0; position < kAttentionSpan; ++position) {
      if (position % kPageSize == 0) {
        cache.whole_pages().add(ids.emplace_back(ids.size()));
        pages.push_back(cache.head({ids}, position, 0, 0));
      }
      std::vector<float> both = random_floats(random, 2 * size + kBlock);
      for (float& value : both) value = std::round(value * 64) / 64;
      cache.write(cache.head({ids}, position, 0, 0), position % kPageSize, both.data(),
                  both.data() + size);
      keys.emplace_back(both.data(), both.data() + size);
      values.emplace_back(both.data() + size, both.data() + 2 * size);
    }
  }

  KvCache cache;
  std::vector<const std::byte*> pages;
  std::vector<reference::Vector> keys;
  std::vector<reference::Vector> values;
};

TEST_EACH_KERNEL_SET(Attend);

TEST_P(Attend, MatchesTheReferenceWithTheSameBitsInEveryTile) {
  std::mt19937 random(4);
  const std::vector<Visible> visible = {{0, 1},  {0, 7},   {0, 8},    {1, 9},    {8, 31},
                                        {9, 32}, {31, 33}, {32, 127}, {33, 128}, {127, 128}};
  for (const FloatType type : {FloatType::kFloat16, FloatType::kFloat32}) {
    for (const size_t size : {6, 64, 80}) {
      const float cap = size == 80 ? 2 : 0;
      const FilledSpan kv(random, kernels(), type, size);
      const std::vector<float> numbers = random_floats(random, visible.size() * size, 0.3F);
      std::vector<const float*> queries(visible.size());
      for (size_t i = 0; i < visible.size(); ++i) queries[i] = &numbers[i * size];
      const size_t width = round_up(size, kBlock);
      const auto attend = [&](size_t count) {
        std::vector<float> values(count * width, NAN);
        std::vector<SoftmaxTotals> totals(count);
        kernels().attend({queries.data(), visible.data(), count, kv.pages.data(), type, size, cap,
                          values.data(), totals.data()});
        for (size_t i = 0; i < values.size(); ++i) values[i] /= totals[i / width].sum;
        return values;
      };
      const std::vector<float> all = attend(visible.size());
      for (size_t i = 0; i < visible.size(); ++i) {
        const auto [first, end] = visible[i];
        const reference::Vector expected =
            reference::attend({queries[i], queries[i] + size}, {&kv.keys[first], end - first},
                              {&kv.values[first], end - first}, cap);
        EXPECT_LT(reference::relative_error({&all[i * width], size}, expected), 3e-6);
        EXPECT_EQ(attend(i + 1), std::vector(all.data(), all.data() + (i + 1) * width));
      }
    }
  }
}

}  // namespace
}  // namespace tokenmill::cpu
