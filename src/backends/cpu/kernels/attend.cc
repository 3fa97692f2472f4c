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

template <size_t Queries, class Kv>
TOKENMILL_INLINE void score(const AttentionSpan& span, Visible positions, Scores* scores) {
  constexpr size_t kVectors = kTileVectors<Queries>;
  const float* queries[Queries];
  TOKENMILL_UNROLL
  for (size_t query = 0; query < Queries; ++query) queries[query] = span.queries[query];
  for (size_t first = positions.first; first < positions.end; first += kVectors * kLanes) {
    const Kv* keys = reinterpret_cast<const Kv*>(span.pages[first / kPageSize]) + first % kPageSize;
    const Kv* values = keys + span.head_size * kPageSize;
    FloatTile<Queries, kVectors> tile;
    for (size_t i = 0; i < span.head_size; ++i, keys += kPageSize, values += kPageSize) {
      __builtin_prefetch(values);
      tile.add(queries, i, [&](size_t vector) { return load_floats<Kv>(keys + vector * kLanes); });
    }
    tile.write(scores[0] + first, kAttentionSpan);
  }
}

// Turns the scores of some positions into weights. Those not visible become 0, which changes no
// sum.
[[gnu::noinline, gnu::flatten]] SoftmaxTotals weigh(float* scores, Visible visible,
                                                    Visible positions, float cap) {
  const auto for_each_vector = [&](size_t first, size_t end, const auto& update) {
    for (; first < end; first += kLanes)
      store(scores + first, update(load<Floats>(scores + first), first));
  };
  if (cap != 0) {
    for_each_vector(positions.first, positions.end,
                    [&](Floats x, size_t) { return soft_cap(x, cap); });
  }
  const Floats masked = splat(-__builtin_inff());
  const auto mask = [&](Floats x, size_t first) {
    const Ints places = lane_numbers() + static_cast<int32_t>(first);
    const Ints seen = (places >= static_cast<int32_t>(visible.first)) &
                      (places < static_cast<int32_t>(visible.end));
    return seen ? x : masked;
  };
  for_each_vector(positions.first, visible.first, mask);
  for_each_vector(visible.end / kLanes * kLanes, positions.end, mask);
  Floats greatest = masked;
  for (size_t first = positions.first; first < positions.end; first += kLanes) {
    greatest = greater(greatest, load<Floats>(scores + first));
  }
  const float top = greatest_lane(greatest);
  Floats sum{};
  for_each_vector(positions.first, positions.end, [&](Floats x, size_t) {
    const Floats weights = exponential(x - top);
    sum += weights;
    return weights;
  });
  return {top, sum_of_lanes(sum)};
}

template <size_t Queries, class Kv>
TOKENMILL_INLINE void mix(const AttentionSpan& span, Visible positions, const Scores* weights,
                          size_t width) {
  constexpr size_t kVectors = kTileVectors<Queries>;
  const float* rows[Queries];
  TOKENMILL_UNROLL
  for (size_t query = 0; query < Queries; ++query) rows[query] = weights[query];
  for (size_t column = 0; column < width; column += kVectors * kLanes) {
    FloatTile<Queries, kVectors> tile;
    for (size_t first = positions.first; first < positions.end; first += kPageSize) {
      const Kv* values = reinterpret_cast<const Kv*>(span.pages[first / kPageSize]) +
                         span.head_size * kPageSize + column;
      const size_t end = least(first + kPageSize, positions.end);
      for (size_t position = first; position < end; ++position, values += width) {
        tile.add(rows, position,
                 [&](size_t vector) { return load_floats<Kv>(values + vector * kLanes); });
      }
    }
    tile.write(span.values + column, width);
  }
}

template <size_t Queries, class Kv>
[[gnu::noinline, gnu::flatten]] void attend_tile(const AttentionSpan& span, size_t width) {
  const Visible positions = {span.visible[0].first / kPageSize * kPageSize,
                             span.visible[Queries - 1].end};
  alignas(64) Scores scores[Queries];
  score<Queries, Kv>(span, positions, scores);
  for (size_t query = 0; query < Queries; ++query) {
    span.totals[query] = weigh(scores[query], span.visible[query], positions, span.cap);
  }
  mix<Queries, Kv>(span, positions, scores, width);
}

}  // namespace

void attend(const AttentionSpan& span) {
  const size_t width = (span.head_size + kBlock - 1) / kBlock * kBlock;
  for (size_t first = 0; first < span.query_count; first += kTileTokens) {
    AttentionSpan tile = span;
    tile.queries += first;
    tile.visible += first;
    tile.values += first * width;
    tile.totals += first;
    with_constant<kTileTokens>(span.query_count - first, [&](auto queries) {
      span.kv_type == FloatType::kFloat16 ? attend_tile<queries, Float16>(tile, width)
                                          : attend_tile<queries, float>(tile, width);
    });
  }
}

}  // namespace tokenmill::cpu::TOKENMILL_ISA
