#include "backends/cpu/attention.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// A tile of tokens lies within one page. It then writes cache lines of keys that no other tile
// does, and all its tokens end in the same span.
constexpr size_t kTileTokens = kPageSize;

// With fewer tasks than this for each worker, the last ones would leave the others idle.
constexpr size_t kTasksPerWorker = 8;
// Splitting keeps a result for each query and span, so it is for steps of few tokens.
constexpr size_t kMaxSplitTokens = 16;

size_t first_seen(size_t position, size_t window) {
  return window == 0 || position < window ? 0 : position + 1 - window;
}

// The spans of which any of a tile's tokens sees something.
auto spans_seen(const TokenRun& tile, size_t window) {
  return std::views::iota(first_seen(tile.first_position, window) / kAttentionSpan,
                          tile.first_position / kAttentionSpan + 1);
}

// Those that see a span come first: the later ones' windows may have left it.
size_t tokens_seeing(const TokenRun& tile, size_t window, size_t span) {
  if (first_seen(tile.first_position + tile.count - 1, window) == 0) return tile.count;
  return std::min(tile.count, (span + 1) * kAttentionSpan + window - 1 - tile.first_position);
}

void rotate(float* __restrict head, const float* __restrict angles, size_t pairs) {
  for (size_t i = 0; i < pairs; ++i) {
    const float a = head[i];
    const float b = head[i + pairs];
    head[i] = a * angles[i] - b * angles[i + pairs];
    head[i + pairs] = b * angles[i] + a * angles[i + pairs];
  }
}

}  // namespace

Attention::Attention(const Transformer& model, const Options& options, const KvCache& kv)
    : kernels_(*options.kernels),
      kv_(kv),
      shape_(model.shape),
      group_(shape_.heads / shape_.kv_heads),
      width_(round_up(shape_.head_size, kBlock)),
      limit_(model.qkv_limit),
      scale_(model.attention_scale),
      cap_(model.attention_cap),
      rotaries_(model.rotaries),
      scratch_(options.threads) {
  for (const Rotary& rotary : rotaries_) {
    angles_.emplace_back(kMaxStepTokens, 2 * rotary.tables.cos->columns());
  }
  for (Scratch& scratch : scratch_) {
    scratch.queries.resize(kTileTokens * group_);
    scratch.visible.resize(kTileTokens * group_);
    scratch.head.resize(width_);
    resize(scratch.span, kTileTokens * group_);
    resize(scratch.merged, kTileTokens * group_);
  }
}

void Attention::resize(Partials& partials, size_t queries) const {
  if (queries <= partials.totals.size()) return;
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
      tiles_.push_back({rest.first_row, count, rest.first_position, rest.step});
      rest = {rest.first_row + count, rest.count - count, rest.first_position + count, rest.step};
    }
  }
  split_ = workers > 1 && tokens <= kMaxSplitTokens &&
           tiles_.size() * shape_.kv_heads < kTasksPerWorker * workers;
}

void Attention::share_out(size_t window) {
  tasks_.clear();
  first_tasks_.clear();
  size_t partials = 0;
  // Head by head, so that a worker's next task finds the keys of its last one in the cache.
  for (size_t kv_head = 0; kv_head < shape_.kv_heads; ++kv_head) {
    for (size_t tile = 0; tile < tiles_.size(); ++tile) {
      if (!split_) {
        tasks_.push_back({tile, kv_head});
        continue;
      }
      first_tasks_.push_back(tasks_.size());
      for (const size_t span : spans_seen(tiles_[tile], window)) {
        tasks_.push_back({tile, kv_head, span, partials});
        partials += tiles_[tile].count * group_;
      }
    }
  }
  resize(waiting_, partials);
}

void Attention::read_angles(size_t row, size_t position, bool long_rotary) const {
  for (size_t index = 0; index < rotaries_.size(); ++index) {
    const Rotary& rotary = rotaries_[index];
    const auto& [cos, sin] =
        long_rotary && rotary.long_tables ? *rotary.long_tables : rotary.tables;
    cos->read_floats(position, 1, angles_[index][row]);
    sin->read_floats(position, 1, angles_[index][row] + cos->columns());
  }
}

void Attention::prepare_head(float* head, const std::optional<Norm>& norm,
                             std::span<const float> angles, Scratch& scratch) const {
  if (norm) {
    float* padded = scratch.head.data();
    std::copy_n(head, shape_.head_size, padded);
    kernels_.normalise(padded, rows_of(*norm, shape_.head_size), padded);
    std::copy_n(padded, shape_.head_size, head);
  }
  rotate(head, angles.data(), angles.size() / 2);
}

void Attention::store(Team& team, const AttentionLayer& layer, const Rows& qkv) {
  const size_t size = shape_.head_size;
  const auto clamp = [&](float* values, size_t count) {
    for (float& value : std::span(values, count)) value = std::clamp(value, -limit_, limit_);
  };
  const auto angles_of = [&](size_t row) -> std::span<const float> {
    if (!layer.rotary) return {};
    return {angles_[*layer.rotary][row], 2 * rotaries_[*layer.rotary].tables.cos->columns()};
  };
  team.for_each(shape_.kv_heads * tiles_.size(), [&](size_t task, size_t worker) {
    const size_t kv_head = task / tiles_.size();
    const TokenRun& tile = tiles_[task % tiles_.size()];
    std::byte* head = kv_.head(tile.step->pages, tile.first_position, layer.index, kv_head);
    for (size_t token = 0; token < tile.count; ++token) {
      const size_t row = tile.first_row + token;
      float* queries = qkv[row] + kv_head * group_ * size;
      float* key = qkv[row] + (shape_.heads + kv_head) * size;
      float* value = key + shape_.kv_heads * size;
      if (limit_ > 0) {
        clamp(queries, group_ * size);
        clamp(key, size);
        clamp(value, size);
      }
      const std::span angles = angles_of(row);
      for (size_t query = 0; query < group_; ++query) {
        prepare_head(queries + query * size, layer.query_norm, angles, scratch_[worker]);
      }
      for (size_t i = 0; i < group_ * size; ++i) queries[i] *= scale_;
      prepare_head(key, layer.key_norm, angles, scratch_[worker]);
      kv_.write(head, (tile.first_position + token) % kPageSize, key, value);
    }
  });
}

void Attention::attend_span(const Task& task, const AttentionLayer& layer, size_t span,
                            const Rows& qkv, Scratch& scratch, Partials& to) const {
  const TokenRun& tile = tiles_[task.tile];
  const size_t start = span * kAttentionSpan;
  const size_t tokens = tokens_seeing(tile, layer.window, span);
  size_t count = 0;
  for (size_t token = 0; token < tokens; ++token) {
    const size_t position = tile.first_position + token;
    const Visible visible = {std::max(start, first_seen(position, layer.window)) - start,
                             std::min(kAttentionSpan, position + 1 - start)};
    const float* queries = qkv[tile.first_row + token] + task.kv_head * group_ * shape_.head_size;
    for (size_t query = 0; query < group_; ++query, ++count) {
      scratch.queries[count] = queries + query * shape_.head_size;
      scratch.visible[count] = visible;
    }
  }
  const std::byte* pages[kAttentionSpan / kPageSize] = {};
  for (size_t page = scratch.visible[0].first / kPageSize;
       page * kPageSize < scratch.visible[count - 1].end; ++page) {
    pages[page] = kv_.head(tile.step->pages, start + page * kPageSize, layer.index, task.kv_head);
  }
  kernels_.attend({scratch.queries.data(), scratch.visible.data(), count, pages, kv_.type(),
                   shape_.head_size, cap_, &to.values[task.first_partial * width_],
                   &to.totals[task.first_partial]});
}

void Attention::merge(const Partials& from, size_t first, const TokenRun& tile, size_t window,
                      size_t span, Partials& into) const {
  const size_t queries = tokens_seeing(tile, window, span) * group_;
  // The queries after these start in this span.
  const bool is_first = span == spans_seen(tile, window).front();
  const size_t begun = is_first ? 0 : tokens_seeing(tile, window, span - 1) * group_;
  for (size_t query = 0; query < begun; ++query) {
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
  std::copy_n(from.values.data() + (first + begun) * width_, (queries - begun) * width_,
              into.values.data() + begun * width_);
  std::copy_n(from.totals.data() + first + begun, queries - begun, into.totals.data() + begun);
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

void Attention::attend(Team& team, const AttentionLayer& layer, const Rows& qkv, const Rows& out) {
  share_out(layer.window);
  team.for_each(tasks_.size(), [&](size_t index, size_t worker) {
    const Task& task = tasks_[index];
    const TokenRun& tile = tiles_[task.tile];
    Scratch& scratch = scratch_[worker];
    if (split_) return attend_span(task, layer, task.span, qkv, scratch, waiting_);
    for (const size_t span : spans_seen(tile, layer.window)) {
      attend_span(task, layer, span, qkv, scratch, scratch.span);
      merge(scratch.span, 0, tile, layer.window, span, scratch.merged);
    }
    finish(scratch.merged, tile, task.kv_head, out);
  });
  team.for_each(first_tasks_.size(), [&](size_t index, size_t worker) {
    const Task* parts = &tasks_[first_tasks_[index]];
    const TokenRun& tile = tiles_[parts->tile];
    Partials& merged = scratch_[worker].merged;
    for (const Task& part :
         std::span(parts, static_cast<size_t>(spans_seen(tile, layer.window).size()))) {
      merge(waiting_, part.first_partial, tile, layer.window, part.span, merged);
    }
    finish(merged, tile, parts->kv_head, out);
  });
}

}  // namespace tokenmill::cpu
