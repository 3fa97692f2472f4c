#include "backends/cpu/attention.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// A tile of tokens lies within one page. It then writes cache lines of keys that no other tile
// does, and every one of its tokens sees something of each span that any of them sees.
constexpr size_t kTileTokens = kPageSize;

// With fewer tasks than this for each worker, the last ones would leave the others idle.
constexpr size_t kTasksPerWorker = 8;
// Splitting keeps a result for each query and span, so it is for steps of few tokens.
constexpr size_t kMaxSplitTokens = 16;

size_t spans_seen(const TokenRun& tile) { return tile.first_position / kAttentionSpan + 1; }

void rotate(float* __restrict head, const float* __restrict angles, size_t pairs) {
  for (size_t i = 0; i < pairs; ++i) {
    const float a = head[i];
    const float b = head[i + pairs];
    head[i] = a * angles[i] - b * angles[i + pairs];
    head[i + pairs] = b * angles[i] + a * angles[i + pairs];
  }
}

}  // namespace

Attention::Attention(const Transformer& model, const Options& options, const KvStore& kv)
    : kernels_(*options.kernels),
      kv_(kv),
      shape_(model.shape),
      group_(shape_.heads / shape_.kv_heads),
      width_(round_up(shape_.head_size, kBlock)),
      pairs_(model.rotaries[0].tables.cos->columns()),
      scale_(model.attention_scale),
      scratch_(options.threads) {
  for (Scratch& scratch : scratch_) {
    scratch.queries.resize(kTileTokens * group_);
    scratch.visible.resize(kTileTokens * group_);
    resize(scratch.span, kTileTokens * group_);
    resize(scratch.merged, kTileTokens * group_);
  }
}

void Attention::resize(Partials& partials, size_t queries) const {
  partials.values.resize(queries * width_);
  partials.totals.resize(queries);
}

void Attention::plan(std::span<const TokenRun> runs) {
  const size_t workers = scratch_.size();
  tiles_.clear();
  size_t tokens = 0;
  for (TokenRun rest : runs) {
    tokens += rest.count;
    while (rest.count > 0) {
      const size_t count = std::min(rest.count, kTileTokens - rest.first_position % kTileTokens);
      tiles_.push_back({rest.first_row, count, rest.first_position, rest.pages});
      rest = {rest.first_row + count, rest.count - count, rest.first_position + count, rest.pages};
    }
  }
  split_ = workers > 1 && tokens <= kMaxSplitTokens &&
           tiles_.size() * shape_.kv_heads < kTasksPerWorker * workers;
  tasks_.clear();
  first_tasks_.clear();
  size_t partials = 0;
  // Head by head, so that a worker's next task finds the keys of its last one in the cache.
  for (size_t kv_head = 0; kv_head < shape_.kv_heads; ++kv_head) {
    for (size_t tile = 0; tile < tiles_.size(); ++tile) {
      const size_t spans = spans_seen(tiles_[tile]);
      first_tasks_.push_back(tasks_.size());
      if (!split_) tasks_.push_back({tile, kv_head});
      for (size_t span = 0; split_ && span < spans; ++span) {
        tasks_.push_back({tile, kv_head, span, partials});
        partials += tiles_[tile].count * group_;
      }
    }
  }
  resize(waiting_, partials);
}

void Attention::store(Team& team, size_t layer, const Rows& qkv, const Rows& angles) const {
  const size_t size = shape_.head_size;
  team.for_each(shape_.kv_heads * tiles_.size(), [&](size_t task, size_t) {
    const size_t kv_head = task / tiles_.size();
    const TokenRun& tile = tiles_[task % tiles_.size()];
    std::byte* head = kv_.head(tile.pages[tile.first_position / kPageSize], layer, kv_head);
    for (size_t token = 0; token < tile.count; ++token) {
      const size_t row = tile.first_row + token;
      float* queries = qkv[row] + kv_head * group_ * size;
      for (size_t query = 0; query < group_; ++query) {
        rotate(queries + query * size, angles[row], pairs_);
      }
      for (size_t i = 0; i < group_ * size; ++i) queries[i] *= scale_;
      float* key = qkv[row] + (shape_.heads + kv_head) * size;
      rotate(key, angles[row], pairs_);
      kv_.write(head, (tile.first_position + token) % kPageSize, key, key + shape_.kv_heads * size);
    }
  });
}

void Attention::attend_span(const TokenRun& tile, size_t layer, size_t kv_head, size_t span,
                            const Rows& qkv, Scratch& scratch, Partials& to, size_t first) const {
  const size_t start = span * kAttentionSpan;
  size_t count = 0;
  for (size_t token = 0; token < tile.count; ++token) {
    for (size_t head = kv_head * group_; head < (kv_head + 1) * group_; ++head, ++count) {
      scratch.queries[count] = qkv[tile.first_row + token] + head * shape_.head_size;
      scratch.visible[count] = std::min(kAttentionSpan, tile.first_position + token + 1 - start);
    }
  }
  const std::byte* pages[kAttentionSpan / kPageSize] = {};
  for (size_t page = 0; page * kPageSize < scratch.visible[count - 1]; ++page) {
    pages[page] = kv_.head(tile.pages[start / kPageSize + page], layer, kv_head);
  }
  kernels_.attend({scratch.queries.data(), scratch.visible.data(), count, pages, kv_.type(),
                   shape_.head_size, &to.values[first * width_], &to.totals[first]});
}

void Attention::merge(const Partials& from, size_t first, size_t span, size_t queries,
                      Partials& into) const {
  if (span == 0) {
    std::copy_n(&from.values[first * width_], queries * width_, into.values.begin());
    std::copy_n(&from.totals[first], queries, into.totals.begin());
    return;
  }
  for (size_t query = 0; query < queries; ++query) {
    const SoftmaxTotals& next = from.totals[first + query];
    SoftmaxTotals& totals = into.totals[query];
    const bool rises = next.greatest > totals.greatest;
    const float shrink = std::exp(-std::abs(next.greatest - totals.greatest));
    const float old_weight = rises ? shrink : 1;
    const float new_weight = rises ? 1 : shrink;
    totals = {std::max(totals.greatest, next.greatest),
              totals.sum * old_weight + next.sum * new_weight};
    float* __restrict values = &into.values[query * width_];
    const float* __restrict more = &from.values[(first + query) * width_];
    for (size_t i = 0; i < width_; ++i) values[i] = values[i] * old_weight + more[i] * new_weight;
  }
}

void Attention::finish(const Partials& merged, const TokenRun& tile, size_t kv_head,
                       const Rows& out) const {
  const size_t size = shape_.head_size;
  for (size_t query = 0; query < tile.count * group_; ++query) {
    float* head = out[tile.first_row + query / group_] + (kv_head * group_ + query % group_) * size;
    const float factor = 1 / merged.totals[query].sum;
    for (size_t i = 0; i < size; ++i) head[i] = merged.values[query * width_ + i] * factor;
  }
}

void Attention::attend(Team& team, size_t layer, const Rows& qkv, const Rows& out) {
  team.for_each(tasks_.size(), [&](size_t index, size_t worker) {
    const Task& task = tasks_[index];
    const TokenRun& tile = tiles_[task.tile];
    Scratch& scratch = scratch_[worker];
    if (split_) {
      return attend_span(tile, layer, task.kv_head, task.span, qkv, scratch, waiting_,
                         task.first_partial);
    }
    for (size_t span = 0; span < spans_seen(tile); ++span) {
      attend_span(tile, layer, task.kv_head, span, qkv, scratch, scratch.span, 0);
      merge(scratch.span, 0, span, tile.count * group_, scratch.merged);
    }
    finish(scratch.merged, tile, task.kv_head, out);
  });
  if (!split_) return;
  team.for_each(first_tasks_.size(), [&](size_t index, size_t worker) {
    const Task* parts = &tasks_[first_tasks_[index]];
    const TokenRun& tile = tiles_[parts->tile];
    Partials& merged = scratch_[worker].merged;
    for (size_t span = 0; span < spans_seen(tile); ++span) {
      merge(waiting_, parts[span].first_partial, span, tile.count * group_, merged);
    }
    finish(merged, tile, parts->kv_head, out);
  });
}

}  // namespace tokenmill::cpu
