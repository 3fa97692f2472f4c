#include "backends/cpu/attention.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// With fewer tasks than this for each worker, the last ones would leave the others idle.
constexpr size_t kTasksPerWorker = 8;
// Each tile reads all of its head's KV, and takes this many queries to hide that behind arithmetic.
constexpr size_t kMinTileQueries = 12;
// Splitting by span makes tasks for every worker, and lets each read memory in order. It keeps a
// result for each query and span, so it is for steps of few tokens.
constexpr size_t kMaxSplitTokens = 16;

// Cuts runs at each multiple of `size` positions.
void cut(std::span<const TokenRun> runs, size_t size, std::vector<TokenRun>& pieces) {
  pieces.clear();
  for (TokenRun rest : runs) {
    while (rest.count > 0) {
      const size_t count = std::min(rest.count, size - rest.first_position % size);
      pieces.push_back({rest.first_row, count, rest.first_position, rest.step});
      rest = {rest.first_row + count, rest.count - count, rest.first_position + count, rest.step};
    }
  }
}

size_t first_seen(size_t position, size_t window) {
  return window == 0 || position < window ? 0 : position + 1 - window;
}

// The spans of which any of a tile's tokens sees something. All end in one, as they share a page.
auto spans_seen(const TokenRun& tile, size_t window) {
  return std::views::iota(first_seen(tile.first_position, window) / kAttentionSpan,
                          tile.first_position / kAttentionSpan + 1);
}

// Those that see a span come first: the later ones' windows may have left it.
size_t tokens_seeing(const TokenRun& tile, size_t window, size_t span) {
  if (first_seen(tile.first_position + tile.count - 1, window) == 0) return tile.count;
  return std::min(tile.count, (span + 1) * kAttentionSpan + window - 1 - tile.first_position);
}

// Rows are too far apart for the processor to see the next coming, and another core wrote them.
constexpr size_t kRowsAhead = 2;

void prefetch(const float* values, size_t count) {
  for (size_t i = 0; i < count; i += kCacheLine / sizeof(float)) __builtin_prefetch(values + i);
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
      scale_(model.attention_scale * std::numbers::log2e_v<float>),
      cap_(model.attention_cap * std::numbers::log2e_v<float>),
      rotaries_(model.rotaries),
      waiting_(width_, 0) {
  for (const Rotary& rotary : rotaries_) {
    angles_.emplace_back(kMaxStepTokens, 2 * rotary.tables.cos->columns());
  }
  const size_t queries = kPageSize * group_;
  scratch_.resize(options.threads, {.queries = std::vector<const float*>(queries),
                                    .visible = std::vector<Visible>(queries),
                                    .head = std::vector<float>(width_),
                                    .span = {width_, queries},
                                    .merged = {width_, queries}});
}

void Attention::plan(std::span<const TokenRun> runs) {
  const size_t workers = scratch_.size();
  const auto too_few = [&] {
    return workers > 1 && tiles_.size() * shape_.kv_heads < kTasksPerWorker * workers;
  };
  size_t tokens = 0;
  for (const TokenRun& run : runs) tokens += run.count;
  cut(runs, kPageSize, page_runs_);
  tiles_ = page_runs_;
  split_ = tokens <= kMaxSplitTokens;
  if (split_) return;
  for (size_t size = kPageSize / 2; too_few() && size * group_ >= kMinTileQueries; size /= 2) {
    cut(runs, size, tiles_);
  }
}

void Attention::share_out(size_t window) {
  tasks_.clear();
  merges_.clear();
  if (split_) return share_out_spans(window);
  // Head by head, so that a worker's next task finds the keys of its last one in the cache.
  for (size_t kv_head = 0; kv_head < shape_.kv_heads; ++kv_head) {
    for (size_t tile = 0; tile < tiles_.size(); ++tile) {
      const auto spans = spans_seen(tiles_[tile], window);
      tasks_.push_back({tile, kv_head, spans.front(), spans.back()});
    }
  }
}

// A page's heads lie one after another, so taking them in turn makes streams long enough for the
// processor to follow: 1.2 to 1.35 times as fast on Zen 4.
void Attention::share_out_spans(size_t window) {
  size_t partials = 0;
  for (size_t tile = 0; tile < tiles_.size(); ++tile) {
    const auto spans = spans_seen(tiles_[tile], window);
    for (size_t kv_head = 0; kv_head < shape_.kv_heads; ++kv_head) {
      merges_.push_back({tile, kv_head, spans.front(), spans.back(), partials});
      partials += spans.size() * tiles_[tile].count * group_;
    }
    for (const size_t span : spans) {
      for (const Task& whole : std::span(merges_).last(shape_.kv_heads)) {
        tasks_.push_back({tile, whole.kv_head, span, span, partial_of(whole, span)});
      }
    }
  }
  waiting_.make_room(partials);
}

size_t Attention::partial_of(const Task& task, size_t span) const {
  return task.first_partial + (span - task.first_span) * tiles_[task.tile].count * group_;
}

void Attention::read_angles(size_t row, const TokenInput& token) const {
  for (size_t index = 0; index < rotaries_.size(); ++index) {
    token.read_angles(rotaries_[index], angles_[index][row]);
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
  // Each task then writes cache lines of keys that no other does.
  team.for_each(shape_.kv_heads * page_runs_.size(), [&](size_t task, size_t worker) {
    const size_t kv_head = task / page_runs_.size();
    const TokenRun& run = page_runs_[task % page_runs_.size()];
    std::byte* head = kv_.head(run.step->pages, run.first_position, layer.index, kv_head);
    for (size_t token = 0; token < run.count; ++token) {
      const size_t row = run.first_row + token;
      float* queries = qkv[row] + kv_head * group_ * size;
      float* key = qkv[row] + (shape_.heads + kv_head) * size;
      float* value = key + shape_.kv_heads * size;
      if (token + kRowsAhead < run.count) {
        const size_t ahead = kRowsAhead * qkv.stride();
        prefetch(queries + ahead, group_ * size);
        prefetch(key + ahead, size);
        prefetch(value + ahead, size);
      }
      if (limit_ > 0) {
        clamp(queries, group_ * size);
        clamp(key, size);
        clamp(value, size);
      }
      const std::span angles = angles_of(row);
      for (size_t query = 0; query < group_; ++query) {
        float* values = queries + query * size;
        prepare_head(values, layer.query_norm, angles, scratch_[worker]);
        for (size_t i = 0; i < size; ++i) values[i] *= scale_;
        kv_.format().prepare_query(values);
      }
      prepare_head(key, layer.key_norm, angles, scratch_[worker]);
      kv_.format().write(head, (run.first_position + token) % kPageSize, key, value);
    }
  });
}

// Writes the first pages that a task sees from `span` on, while there is room. Returns how many.
size_t Attention::list_pages(const Task& task, const AttentionLayer& layer, size_t span,
                             std::span<const std::byte*> pages) const {
  const TokenRun& tile = tiles_[task.tile];
  const size_t first =
      std::max(span * kSpanPages, first_seen(tile.first_position, layer.window) / kPageSize);
  const size_t end =
      std::min((task.last_span + 1) * kSpanPages, tile.first_position / kPageSize + 1);
  size_t count = 0;
  for (; first + count < end && count < pages.size(); ++count) {
    pages[count] =
        kv_.head(tile.step->pages, (first + count) * kPageSize, layer.index, task.kv_head);
  }
  return count;
}

void Attention::attend_span(size_t index, const AttentionLayer& layer, size_t span, const Rows& qkv,
                            Scratch& scratch, PartialAttention out) const {
  const Task& task = tasks_[index];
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
  const std::byte* pages[kSpanPages] = {};
  const size_t first_page = scratch.visible[0].first / kPageSize;
  list_pages(task, layer, span, std::span(pages).subspan(first_page));
  const std::byte* const seen = pages[first_page];
  std::ranges::replace(pages, nullptr, seen);

  // A worker usually goes on to the next task. After the last, it has nothing new to fetch.
  const std::byte* ahead[kSpanPages];
  size_t listed = list_pages(task, layer, span + 1, ahead);
  for (size_t next = index + 1; next < tasks_.size() && listed < kSpanPages; ++next) {
    listed +=
        list_pages(tasks_[next], layer, tasks_[next].first_span, std::span(ahead).subspan(listed));
  }
  std::ranges::fill(std::span(ahead).subspan(listed), seen);

  kernels_.attend({scratch.queries.data(), scratch.visible.data(), count, pages, ahead,
                   kv_.format().type(), shape_.head_size, cap_, out});
}

void Attention::finish(PartialAttention merged, const TokenRun& tile, size_t kv_head,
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
  // Merges the spans that a tile sees, where result(span) gives each.
  const auto gather = [&](const Task& task, Partials& merged, const auto& result) {
    const TokenRun& tile = tiles_[task.tile];
    for (size_t row = tile.first_row; row < tile.first_row + tile.count; ++row) {
      prefetch(out[row] + task.kv_head * group_ * shape_.head_size, group_ * shape_.head_size);
    }
    merged.clear(tile.count * group_);
    for (const size_t span : spans_seen(tile, layer.window)) {
      kernels_.merge(result(span), merged.from(0), tokens_seeing(tile, layer.window, span) * group_,
                     width_);
    }
    finish(merged.from(0), tile, task.kv_head, out);
  };
  team.for_each(tasks_.size(), [&](size_t index, size_t worker) {
    const Task& task = tasks_[index];
    Scratch& scratch = scratch_[worker];
    if (split_) {
      return attend_span(index, layer, task.first_span, qkv, scratch,
                         waiting_.from(task.first_partial));
    }
    gather(task, scratch.merged, [&](size_t span) {
      attend_span(index, layer, span, qkv, scratch, scratch.span.from(0));
      return scratch.span.from(0);
    });
  });
  team.for_each(merges_.size(), [&](size_t index, size_t worker) {
    const Task& task = merges_[index];
    gather(task, scratch_[worker].merged,
           [&](size_t span) { return waiting_.from(partial_of(task, span)); });
  });
}

}  // namespace tokenmill::cpu
