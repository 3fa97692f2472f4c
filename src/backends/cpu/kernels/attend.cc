// Attention over one span: scores, their softmax weights, and the weighted values. Queries go in
// tiles, so that each key and value is read once for several of them.

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/float_tile.h"

namespace tokenmill::cpu::TOKENMILL_ISA {
namespace {

static_assert(kPageSize == kBlock && kAttentionSpan % kPageSize == 0);

// Few queries leave registers for wider tiles, whose extra sums hide the multiply-add's latency.
template <size_t Queries>
constexpr size_t kTileVectors = least(kBlockVectors, 2 * Queries <= kTileTokens ? 4 : 2);

using Scores = float[kAttentionSpan];

// 2^x for x up to 0, within 3e-7 of its value. It is exactly 0 from -127 down, so masked scores
// weigh nothing.
TOKENMILL_INLINE Floats power_of_two(Floats x) {
  // x = n + r, and the low bits of `shifted` are the biased exponent of 2^n.
  x = greater(splat(-127.0F), x);
  const Floats shifted = x + (kRounder + 127);
  const Floats r = x - (shifted - (kRounder + 127));
  // A minimax fit of 2^r from -1/2 to 1/2, which is exact at 0.
  constexpr float kSeries[] = {9.671513e-3F, 5.550734e-2F, 0.2402224F, 0.6931470F, 1.0F};
  Floats series = splat(1.326473e-3F);
  TOKENMILL_UNROLL
  for (const float term : kSeries) series = multiply_add(series, r, splat(term));
  return series * Floats(Words(shifted) << 23);
}

// In int16, a lane takes two terms of a sum at once.
struct Int16Pair {
  int16_t terms[2];
};

template <class Kv>
constexpr bool kPaired = std::is_same_v<Kv, Int16Pair>;
template <class Kv>
constexpr size_t kTerms = kPaired<Kv> ? 2 : 1;
template <class Kv>
constexpr bool kScaled = kPaired<Kv> || std::is_same_v<Kv, int8_t>;

template <class Kv>
TOKENMILL_INLINE auto load_kv(const Kv* from) {
  if constexpr (kPaired<Kv>) {
    return load<Ints>(from);
  } else if constexpr (std::is_same_v<Kv, int8_t>) {
    return to_floats(load_int8(from));
  } else {
    return load_floats<Kv>(from);
  }
}

template <size_t Queries, size_t Vectors, class Kv>
using KvTile = FloatTile<Queries, Vectors, decltype(load_kv<Kv>(nullptr))>;

// Where the parts of a head start in a page, in bytes. Its keys come first.
template <class Kv>
struct Offsets {
  TOKENMILL_INLINE explicit Offsets(size_t head_size)
      : width((head_size + kBlock - 1) / kBlock * kBlock),
        values(head_size * kPageSize / kTerms<Kv> * sizeof(Kv)),
        scales(values + width * kPageSize / kTerms<Kv> * sizeof(Kv)) {}

  size_t width;  // of a padded head
  size_t values;
  size_t scales;
};

// A position's scale is common to its key, or to its value, so it can go to the score or weight.
TOKENMILL_INLINE Floats scales_at(const AttentionSpan& span, size_t offset, size_t position) {
  return load<Floats>(span.pages[position / kPageSize] + offset +
                      position % kPageSize * sizeof(float));
}

// Fetches keys or values of the next pages, at the pace at which a tile reads those of this span.
// It takes the pages in turn, for the reason given at kStreams. A span would fill L1, so it goes to
// L2, whose longer queue of misses makes that 1.3 times as fast on Zen 4.
template <size_t Bytes>
class Lookahead {
 public:
  TOKENMILL_INLINE Lookahead(const AttentionSpan& span, size_t offset)
      : pages_(span.next_pages), offset_(offset) {}

  TOKENMILL_INLINE void advance() {
    TOKENMILL_UNROLL
    for (size_t line = 0; line < Bytes; line += kCacheLine) {
      __builtin_prefetch(pages_[turn_++ % kSpanPages] + offset_, 0, 2);
      offset_ += least(Bytes, kCacheLine) / kSpanPages;
    }
  }

 private:
  const std::byte* const* pages_;
  size_t offset_;
  size_t turn_ = 0;
};

// Whether a tile reads all of a span's pages side by side, which only integer sums allow. Zen 4
// drops the prefetches that it has no room for, and what they leave then comes in four streams:
// decode reads KV 1.25 times as fast.
template <class Kv, bool Fetch>
constexpr bool kAbreast = kPaired<Kv> && Fetch;

template <size_t Queries, class Kv, bool Fetch>
TOKENMILL_INLINE void score(const AttentionSpan& span, Offsets<Kv> at, Visible pages,
                            Scores* scores) {
  constexpr size_t kSpanVectors = kAttentionSpan / kLanes;
  constexpr bool kWhole = kAbreast<Kv, Fetch> && Queries * (kSpanVectors + 1) < kRegisters;
  constexpr size_t kVectors = kWhole ? kSpanVectors : kTileVectors<Queries>;
  const size_t steps = span.head_size / kTerms<Kv>;
  const float* queries[Queries];
  TOKENMILL_UNROLL
  for (size_t query = 0; query < Queries; ++query) queries[query] = span.queries[query];
  Lookahead<kVectors * kLanes * sizeof(Kv)> lookahead(span, 0);
  for (size_t first = pages.first; first < pages.end; first += kVectors * kLanes) {
    const std::byte* const* keys = span.pages + first / kPageSize;
    KvTile<Queries, kVectors, Kv> tile;
    for (size_t i = 0; i < steps; ++i) {
      if (Fetch) lookahead.advance();
      tile.add(queries, i, [&](size_t vector) {
        const Kv* page = reinterpret_cast<const Kv*>(keys[vector / kBlockVectors]);
        return load_kv(page + first % kPageSize + i * kPageSize + vector % kBlockVectors * kLanes);
      });
    }
    Floats scales[kVectors] = {};
    TOKENMILL_UNROLL
    for (size_t vector = 0; vector < (kScaled<Kv> ? kVectors : 0); ++vector) {
      scales[vector] =
          scales_at(span, at.scales + offsetof(KvScales, keys), first + vector * kLanes);
    }
    tile.write(scores[0] + first, kAttentionSpan, [&](auto sum, size_t query, size_t vector) {
      if constexpr (kPaired<Kv>) {
        return to_floats(sum) * scales[vector] * queries[query][steps];
      } else {
        return kScaled<Kv> ? sum * scales[vector] : sum;
      }
    });
  }
}

// Changes each vector of some scores, as update(vector, its first position) says.
template <class Update>
TOKENMILL_INLINE void update_each(float* scores, size_t first, size_t end, const Update& update) {
  for (; first < end; first += kLanes)
    store(scores + first, update(load<Floats>(scores + first), first));
}

// The next three turn the scores of some whole pages into weights. Those not visible become 0,
// which changes no sum. One query's steps wait for each other, so each pass takes all the queries.
[[gnu::noinline, gnu::flatten]] void mask(const AttentionSpan& span, size_t queries, Visible pages,
                                          Scores* all) {
  const Floats masked = splat(-__builtin_inff());
  for (size_t query = 0; query < queries; ++query) {
    float* scores = all[query];
    const Visible visible = span.visible[query];
    if (span.cap != 0) {
      update_each(scores, pages.first, pages.end,
                  [cap = span.cap](Floats x, size_t) { return soft_cap(x, cap); });
    }
    const auto hide = [&](Floats x, size_t first) {
      const Ints places = lane_numbers() + static_cast<int32_t>(first);
      const Ints seen = (places >= static_cast<int32_t>(visible.first)) &
                        (places < static_cast<int32_t>(visible.end));
      return seen ? x : masked;
    };
    update_each(scores, pages.first, visible.first, hide);
    update_each(scores, visible.end / kLanes * kLanes, pages.end, hide);
    Floats greatest = masked;
    for (size_t page = pages.first; page < pages.end; page += kPageSize) {
      Floats in_page = load<Floats>(scores + page);
      TOKENMILL_UNROLL
      for (size_t i = kLanes; i < kPageSize; i += kLanes)
        in_page = greater(in_page, load<Floats>(scores + page + i));
      greatest = greater(greatest, in_page);
    }
    span.out.totals[query].greatest = greatest_lane(greatest);
  }
}

// In int16, `lengths` gets the Euclidean length of each query's weights.
template <class Kv>
[[gnu::noinline, gnu::flatten]] void weigh(const AttentionSpan& span, Offsets<Kv> at,
                                           size_t queries, Visible pages, Scores* all,
                                           float* lengths) {
  for (size_t query = 0; query < queries; ++query) {
    const Floats top = splat(span.out.totals[query].greatest);
    Floats sum{};
    Floats squares{};
    for (size_t page = pages.first; page < pages.end; page += kPageSize) {
      TOKENMILL_UNROLL
      for (size_t i = 0; i < kPageSize; i += kLanes) {
        Floats weights = power_of_two(load<Floats>(all[query] + page + i) - top);
        sum += weights;
        if (kScaled<Kv>) {
          const Floats scales =
              scales_at(span, at.scales + offsetof(KvScales, values) + i * sizeof(float), page);
          // A hidden position has the scale of whatever was there before, which may be a NaN.
          weights = weights == 0 ? weights : weights * scales;
        }
        if (kPaired<Kv>) squares = multiply_add(weights, weights, squares);
        store(all[query] + page + i, weights);
      }
    }
    span.out.totals[query].sum = sum_of_lanes(sum);
    if (kPaired<Kv>) lengths[query] = length_from(sum_of_lanes(squares));
  }
}

// Each pair of weights takes the place of a float, from the start of its row.
[[gnu::noinline, gnu::flatten]] void round_weights(size_t queries, Visible pages, Scores* all,
                                                   const float* lengths) {
  for (size_t query = 0; query < queries; ++query) {
    const float factor = kValueLength / lengths[query];
    for (size_t page = pages.first; page < pages.end; page += kPageSize) {
      TOKENMILL_UNROLL
      for (size_t i = 0; i < kPageSize; i += kLanes) {
        store_int16(all[query] + page / 2 + i / 2, load<Floats>(all[query] + page + i) * factor);
      }
    }
  }
}

template <size_t Queries, class Kv, bool Fetch>
TOKENMILL_INLINE void mix(const AttentionSpan& span, Offsets<Kv> at, Visible positions,
                          const Scores* weights, const float* lengths) {
  constexpr size_t kVectors = kTileVectors<Queries>;
  constexpr size_t kPages = kAbreast<Kv, Fetch> ? kSpanPages : 1;
  const float* rows[Queries];
  TOKENMILL_UNROLL
  for (size_t query = 0; query < Queries; ++query) rows[query] = weights[query];
  Lookahead<kVectors * kLanes * sizeof(Kv)> lookahead(span, at.values);
  for (size_t column = 0; column < at.width; column += kVectors * kLanes) {
    KvTile<Queries, kVectors, Kv> tile;
    for (size_t first = positions.first; first < positions.end; first += kPages * kPageSize) {
      const std::byte* const* pages = span.pages + first / kPageSize;
      const size_t steps = (least(kPageSize, positions.end - first) + kTerms<Kv> - 1) / kTerms<Kv>;
      for (size_t step = 0; step < steps; ++step) {
        TOKENMILL_UNROLL
        for (size_t page = 0; page < kPages; ++page) {
          if (Fetch) lookahead.advance();
          const Kv* values =
              reinterpret_cast<const Kv*>(pages[page] + at.values) + column + step * at.width;
          tile.add(rows, (first + page * kPageSize) / kTerms<Kv> + step,
                   [&](size_t vector) { return load_kv(values + vector * kLanes); });
        }
      }
    }
    tile.write(span.out.values + column, at.width, [&](auto sum, size_t query, size_t) {
      if constexpr (kPaired<Kv>) {
        return to_floats(sum) * (lengths[query] * (1 / kValueLength));
      } else {
        return sum;
      }
    });
  }
}

template <size_t Queries, class Kv, bool Fetch>
[[gnu::noinline, gnu::flatten]] void attend_tile(const AttentionSpan& span, Offsets<Kv> at) {
  const Visible seen = {span.visible[0].first / kPageSize * kPageSize,
                        span.visible[Queries - 1].end};
  const Visible positions = kAbreast<Kv, Fetch> ? Visible{0, kAttentionSpan} : seen;
  const Visible pages = {positions.first, (positions.end + kPageSize - 1) / kPageSize * kPageSize};
  alignas(64) Scores scores[Queries];
  float lengths[Queries];
  score<Queries, Kv, Fetch>(span, at, pages, scores);
  mask(span, Queries, pages, scores);
  weigh(span, at, Queries, pages, scores, lengths);
  if (kPaired<Kv>) round_weights(Queries, pages, scores, lengths);
  mix<Queries, Kv, Fetch>(span, at, positions, scores, lengths);
  if (kScaled<Kv> && Fetch) Lookahead<kSpanPages * sizeof(KvScales)>(span, at.scales).advance();
}

template <class Kv>
void attend_as(const AttentionSpan& span) {
  const Offsets<Kv> at(span.head_size);
  // The last tile alone fetches ahead.
  AttentionSpan tile = span;
  for (; tile.query_count > kTileTokens; tile.query_count -= kTileTokens) {
    attend_tile<kTileTokens, Kv, false>(tile, at);
    tile.queries += kTileTokens;
    tile.visible += kTileTokens;
    tile.out = {tile.out.values + kTileTokens * at.width, tile.out.totals + kTileTokens};
  }
  with_constant<kTileTokens>(tile.query_count,
                             [&](auto queries) { attend_tile<queries, Kv, true>(tile, at); });
}

}  // namespace

void attend(const AttentionSpan& span) {
  switch (span.kv_type) {
    case KvType::kFloat32:
      return attend_as<float>(span);
    case KvType::kFloat16:
      return attend_as<Float16>(span);
    case KvType::kInt8:
      return attend_as<int8_t>(span);
    case KvType::kInt16:
      return attend_as<Int16Pair>(span);
  }
}

void merge(PartialAttention from, PartialAttention into, size_t queries, size_t width) {
  for (size_t query = 0; query < queries; ++query) {
    const SoftmaxTotals before = into.totals[query];
    const SoftmaxTotals next = from.totals[query];
    const float top = greater(before.greatest, next.greatest);
    const Floats old_weight = power_of_two(splat(before.greatest - top));
    const Floats new_weight = power_of_two(splat(next.greatest - top));
    into.totals[query] = {top, before.sum * old_weight[0] + next.sum * new_weight[0]};
    for (size_t i = query * width; i < (query + 1) * width; i += kLanes) {
      store(into.values + i, multiply_add(load<Floats>(from.values + i), new_weight,
                                          load<Floats>(into.values + i) * old_weight));
    }
  }
}

}  // namespace tokenmill::cpu::TOKENMILL_ISA
