#include "backends/cpu/full_attention.h"

#include <algorithm>
#include <numbers>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// Whole tiles of the kernel on every instruction set. They share each reading of a head's KV.
constexpr size_t kTileQueries = 48;
// With fewer tasks than this for each worker, as in decode, each span becomes a task.
constexpr size_t kTasksPerWorker = 4;

size_t spans_of(const KvBlock& kv) { return ceil_div(kv.positions(), kAttentionSpan); }

}  // namespace

KvBlock::KvBlock(const KvFormat& format, size_t kv_heads, size_t positions)
    : format_(format),
      kv_heads_(kv_heads),
      positions_(positions),
      pages_(ceil_div(positions, kPageSize)),
      memory_(kv_heads * pages_ * format.head_bytes(), VirtualMemory::Pages::kHuge) {}

void KvBlock::write(Team& team, size_t first_position, size_t count, float* rows, size_t stride) {
  const size_t size = format_.head_size();
  const size_t end = first_position + count;
  const size_t first_page = first_position / kPageSize;
  // Each task then writes cache lines of keys that no other does.
  team.for_each((ceil_div(end, kPageSize) - first_page) * kv_heads_, [&](size_t task, size_t) {
    const size_t start = (first_page + task / kv_heads_) * kPageSize;
    const size_t kv_head = task % kv_heads_;
    for (size_t at = std::max(start, first_position); at < std::min(start + kPageSize, end); ++at) {
      float* key = rows + (at - first_position) * stride + kv_head * size;
      format_.write(head(start, kv_head), at - start, key, key + kv_heads_ * size);
    }
  });
}

FullAttention::FullAttention(const Shape& shape, float scale, const Options& options)
    : kernels_(*options.kernels),
      shape_(shape),
      width_(round_up(shape.head_size, kBlock)),
      scale_(scale * std::numbers::log2e_v<float>),
      waiting_(width_, 0),
      scratch_(options.threads, {.queries = std::vector<float>(kTileQueries * width_),
                                 .span = {width_, kTileQueries},
                                 .merged = {width_, kTileQueries}}) {}

void FullAttention::attend(Team& team, std::span<const Run> runs, const Rows& rows) {
  tasks_.clear();
  size_t partials = 0;
  // Head by head, so that a worker's next task finds the keys of its last one in the cache.
  for (size_t head = 0; head < shape_.heads; ++head) {
    for (const Run& run : runs) {
      for (size_t done = 0; done < run.count; done += kTileQueries) {
        const size_t count = std::min(kTileQueries, run.count - done);
        tasks_.push_back({{run.first_row + done, count, run.kv}, head, partials});
        partials += count * spans_of(*run.kv);
      }
    }
  }
  // Either way the spans are merged in order, so the bits are the same.
  if (team.size() == 1 || tasks_.size() >= kTasksPerWorker * team.size()) {
    return attend_whole(team, rows);
  }
  waiting_.make_room(partials);
  attend_split(team, rows);
}

void FullAttention::attend_whole(Team& team, const Rows& rows) {
  team.for_each(tasks_.size(), [&](size_t index, size_t worker) {
    const Task& task = tasks_[index];
    Scratch& scratch = scratch_[worker];
    prepare_queries(task, rows, scratch);
    attend_span(task, 0, scratch, scratch.merged.from(0));
    for (size_t span = 1; span < spans_of(*task.tile.kv); ++span) {
      attend_span(task, span, scratch, scratch.span.from(0));
      kernels_.merge(scratch.span.from(0), scratch.merged.from(0), task.tile.count, width_);
    }
    finish(task, scratch.merged.from(0), rows);
  });
}

void FullAttention::attend_split(Team& team, const Rows& rows) {
  spans_.clear();
  for (size_t index = 0; index < tasks_.size(); ++index) {
    for (size_t span = 0; span < spans_of(*tasks_[index].tile.kv); ++span) {
      spans_.emplace_back(index, span);
    }
  }
  const auto result = [&](const Task& task, size_t span) {
    return waiting_.from(task.first_partial + span * task.tile.count);
  };
  team.for_each(spans_.size(), [&](size_t index, size_t worker) {
    const auto [task, span] = spans_[index];
    prepare_queries(tasks_[task], rows, scratch_[worker]);
    attend_span(tasks_[task], span, scratch_[worker], result(tasks_[task], span));
  });
  team.for_each(tasks_.size(), [&](size_t index, size_t) {
    const Task& task = tasks_[index];
    for (size_t span = 1; span < spans_of(*task.tile.kv); ++span) {
      kernels_.merge(result(task, span), result(task, 0), task.tile.count, width_);
    }
    finish(task, result(task, 0), rows);
  });
}

void FullAttention::prepare_queries(const Task& task, const Rows& rows, Scratch& scratch) const {
  const size_t size = shape_.head_size;
  for (size_t query = 0; query < task.tile.count; ++query) {
    float* scaled = &scratch.queries[query * width_];
    const float* given = rows[task.tile.first_row + query] + task.head * size;
    for (size_t i = 0; i < size; ++i) scaled[i] = given[i] * scale_;
    task.tile.kv->format().prepare_query(scaled);
  }
}

void FullAttention::attend_span(const Task& task, size_t span, const Scratch& scratch,
                                PartialAttention out) const {
  const KvBlock& kv = *task.tile.kv;
  const size_t kv_head = task.head / (shape_.heads / shape_.kv_heads);
  const size_t start = span * kAttentionSpan;
  const float* queries[kTileQueries];
  Visible visible[kTileQueries];
  for (size_t query = 0; query < task.tile.count; ++query) {
    queries[query] = &scratch.queries[query * width_];
    visible[query] = {0, std::min(kAttentionSpan, kv.positions() - start)};
  }
  const std::byte* pages[2 * kSpanPages];  // of this span, and of the next
  for (size_t page = 0; page < std::size(pages); ++page) {
    pages[page] = kv.head(std::min(start + page * kPageSize, kv.positions() - 1), kv_head);
  }
  kernels_.attend({queries, visible, task.tile.count, pages, pages + kSpanPages, kv.format().type(),
                   shape_.head_size, 0, out});
}

void FullAttention::finish(const Task& task, PartialAttention merged, const Rows& rows) const {
  const size_t size = shape_.head_size;
  for (size_t query = 0; query < task.tile.count; ++query) {
    float* result = rows[task.tile.first_row + query] + task.head * size;
    const float factor = 1 / merged.totals[query].sum;
    for (size_t i = 0; i < size; ++i) result[i] = merged.values[query * width_ + i] * factor;
  }
}

}  // namespace tokenmill::cpu
