#include <algorithm>
#include <cmath>
#include <numbers>

#include "backends/common/random_weights.h"
#include "backends/common/reference.h"
#include "backends/cpu/kernel_sets.h"
#include "backends/cpu/kv_cache.h"
#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

Transformer one_head(size_t size) {
  Transformer model;
  model.shape = {.kv_heads = 1, .head_size = size};
  model.layers.resize(1);
  return model;
}

// One span of one head. A key has one value far above the rest, as real ones do.
struct FilledSpan {
  FilledSpan(std::mt19937& random, const Kernels& kernels, KvType type, size_t size)
      : cache(one_head(size), {.kernels = &kernels, .kv_type = type}) {
    for (size_t position = 0; position < kAttentionSpan; ++position) {
      if (position % kPageSize == 0) {
        cache.whole_pages().add(ids.emplace_back(ids.size()));
        pages.push_back(cache.head({ids}, position, 0, 0));
      }
      std::vector<float> both = random_floats(random, 2 * size + kBlock);
      both[3] = 20;
      if (position == 2) std::ranges::fill(both, 0);
      written_keys.insert(written_keys.end(), both.data(), both.data() + size);
      written_values.insert(written_values.end(), both.data() + size, both.data() + 2 * size);
      cache.format().write(cache.head({ids}, position, 0, 0), position % kPageSize, both.data(),
                           both.data() + size);
    }
  }

  Tensor read(CachePart part) const { return cache.read({ids}, kAttentionSpan, 0, part); }

  std::vector<reference::Vector> rows(CachePart part) const {
    Tensor stored = read(part);
    const std::span all = stored.floats();
    const size_t size = all.size() / kAttentionSpan;
    std::vector<reference::Vector> result;
    for (size_t i = 0; i < all.size(); i += size) result.emplace_back(&all[i], &all[i] + size);
    return result;
  }

  KvCache cache;
  std::vector<PageId> ids;
  std::vector<const std::byte*> pages;
  reference::Vector written_keys;
  reference::Vector written_values;
};

TEST_EACH_KERNEL_SET(Attend);

TEST_P(Attend, ReadsBackWhatWasStored) {
  std::mt19937 random(3);
  // Rounding errs by a step over the root of 12. In int8 a step is 1/127 of a row's greatest value,
  // which is under 3 times the row's RMS: for keys, only if their outlier is spread. In int16
  // it is the row's length over 13,700 or more.
  const std::pair<KvType, double> bounds[] = {{KvType::kFloat32, 0},
                                              {KvType::kFloat16, 3e-4},
                                              {KvType::kInt16, 4e-4},
                                              {KvType::kInt8, 7e-3}};
  for (const auto& [type, bound] : bounds) {
    for (const size_t size : {6, 64, 80, 256}) {
      const FilledSpan kv(random, kernels(), type, size);
      EXPECT_LE(reference::relative_error(kv.read(CachePart::kKeys).floats(), kv.written_keys),
                bound);
      EXPECT_LE(reference::relative_error(kv.read(CachePart::kValues).floats(), kv.written_values),
                bound);
    }
  }
}

TEST_P(Attend, MatchesTheReferenceWithTheSameBitsInEveryTile) {
  std::mt19937 random(4);
  const std::vector<Visible> visible = {{0, 1},  {0, 7},   {0, 8},    {1, 9},    {8, 31},
                                        {9, 32}, {31, 33}, {32, 127}, {33, 128}, {127, 128}};
  for (const KvType type : {KvType::kFloat32, KvType::kFloat16, KvType::kInt8, KvType::kInt16}) {
    for (const size_t size : {6, 64, 80}) {
      const float cap = size == 80 ? 2 : 0;
      const FilledSpan kv(random, kernels(), type, size);
      const std::vector<float> numbers = random_floats(random, visible.size() * size, 0.3F);
      const std::vector keys = kv.rows(CachePart::kKeys);
      const std::vector stored_values = kv.rows(CachePart::kValues);
      std::vector<float> scaled = numbers;
      for (float& value : scaled) value *= std::numbers::log2e_v<float>;
      scaled.resize(scaled.size() + kBlock);
      std::vector<const float*> queries(visible.size());
      for (size_t i = 0; i < visible.size(); ++i) {
        kv.cache.format().prepare_query(&scaled[i * size]);
        queries[i] = &scaled[i * size];
      }
      const size_t width = round_up(size, kBlock);
      const auto attend = [&](size_t count) {
        std::vector<float> values(count * width, NAN);
        std::vector<SoftmaxTotals> totals(count);
        kernels().attend({queries.data(),
                          visible.data(),
                          count,
                          kv.pages.data(),
                          kv.pages.data(),
                          type,
                          size,
                          cap * std::numbers::log2e_v<float>,
                          {values.data(), totals.data()}});
        for (size_t i = 0; i < values.size(); ++i) values[i] /= totals[i / width].sum;
        return values;
      };
      // In int16, queries and weights are rounded too.
      const double bound = type == KvType::kInt16 ? 5e-4 : 3e-6;
      const std::vector<float> all = attend(visible.size());
      for (size_t i = 0; i < visible.size(); ++i) {
        const auto [first, end] = visible[i];
        const reference::Vector expected = reference::attend(
            {&numbers[i * size], &numbers[i * size] + size}, {&keys[first], end - first},
            {&stored_values[first], end - first}, cap);
        EXPECT_LT(reference::relative_error({&all[i * width], size}, expected), bound);
        EXPECT_EQ(attend(i + 1), std::vector(all.data(), all.data() + (i + 1) * width));
      }
    }
  }
}

// Equal keys give equal weights, whose sum is the greatest that their length allows. A value along
// one axis has the greatest code, as do a query and a key along another.
TEST_P(Attend, Int16NeitherOverflowsNorSeesWhatIsMasked) {
  constexpr size_t kSize = 64;
  std::mt19937 random(5);
  const FilledSpan kv(random, kernels(), KvType::kInt16, kSize);
  const KvFormat& format = kv.cache.format();
  const auto write = [&](size_t position, float magnitude) {
    float key[kSize] = {magnitude};
    const float value[kSize] = {0, -magnitude};
    format.write(kv.cache.head({kv.ids}, position, 0, 0), position % kPageSize, key, value);
  };
  const auto expect_mean = [&](Visible visible, float magnitude) {
    float query[kSize] = {2};
    format.prepare_query(query);
    const float* queries = query;
    float values[kSize];
    SoftmaxTotals totals{};
    kernels().attend({&queries,
                      &visible,
                      1,
                      kv.pages.data(),
                      kv.pages.data(),
                      KvType::kInt16,
                      kSize,
                      0,
                      {values, &totals}});
    EXPECT_NEAR(totals.greatest / magnitude, 2, 1e-6);
    EXPECT_NEAR(values[1] / totals.sum / magnitude, -1, 5e-4);
    EXPECT_EQ(values[0], 0);
  };
  for (const float magnitude : {1e-8F, 1e12F, 3.0F}) {
    for (size_t position = 0; position < kAttentionSpan; ++position) write(position, magnitude);
    expect_mean({0, kAttentionSpan}, magnitude);
  }
  write(0, NAN);
  write(kAttentionSpan - 2, INFINITY);
  write(kAttentionSpan - 1, NAN);
  expect_mean({1, kAttentionSpan - 2}, 3);
}

}  // namespace
}  // namespace tokenmill::cpu
