#include "backends/cpu/full_attention.h"

#include <algorithm>
#include <numbers>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// Whole tiles of the kernel on every instruction set. They share each reading of a head's KV.
constexpr size_t kTileQueries = 48;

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
      scratch_(options.threads) {
  for (Scratch& scratch : scratch_) {
    scratch.queries.resize(kTileQueries * width_);
    for (auto& values : scratch.values) values.resize(kTileQueries * width_);
    for (auto& totals : scratch.totals) totals.resize(kTileQueries);
  }
}

void FullAttention::attend(Team& team, std::span<const Run> runs, const Rows& rows) {
  tiles_.clear();
  for (const Run& run : runs) {
    for (size_t done = 0; done < run.count; done += kTileQueries) {
      tiles_.push_back({run.first_row + done, std::min(kTileQueries, run.count - done), run.kv});
    }
  }
  // Head by head, so that a worker's next task finds the keys of its last one in the cache.
  team.for_each(shape_.heads * tiles_.size(), [&](size_t task, size_t worker) {
    attend_tile(tiles_[task % tiles_.size()], task / tiles_.size(), rows, scratch_[worker]);
  });
}

void FullAttention::attend_tile(const Run& tile, size_t head, const Rows& rows,
                                Scratch& scratch) const {
  const KvBlock& kv = *tile.kv;
  const size_t size = shape_.head_size;
  const size_t kv_head = head / (shape_.heads / shape_.kv_heads);
  const float* queries[kTileQueries];
  for (size_t query = 0; query < tile.count; ++query) {
    float* scaled = &scratch.queries[query * width_];
    const float* given = rows[tile.first_row + query] + head * size;
    for (size_t i = 0; i < size; ++i) scaled[i] = given[i] * scale_;
    kv.format().change_basis(scaled);
    queries[query] = scaled;
  }

  const PartialAttention span = {scratch.values[0].data(), scratch.totals[0].data()};
  const PartialAttention merged = {scratch.values[1].data(), scratch.totals[1].data()};
  for (size_t start = 0; start < kv.positions(); start += kAttentionSpan) {
    Visible visible[kTileQueries];
    std::fill_n(visible, tile.count, Visible{0, std::min(kAttentionSpan, kv.positions() - start)});
    const std::byte* pages[2 * kSpanPages];  // of this span, and of the next
    for (size_t page = 0; page < std::size(pages); ++page) {
      pages[page] = kv.head(std::min(start + page * kPageSize, kv.positions() - 1), kv_head);
    }
    kernels_.attend({queries, visible, tile.count, pages, pages + kSpanPages, kv.format().type(),
                     size, 0, start == 0 ? merged : span});
    if (start > 0) kernels_.merge(span, merged, tile.count, width_);
  }

  for (size_t query = 0; query < tile.count; ++query) {
    float* result = rows[tile.first_row + query] + head * size;
    const float factor = 1 / merged.totals[query].sum;
    for (size_t i = 0; i < size; ++i) result[i] = merged.values[query * width_ + i] * factor;
  }
}

}  // namespace tokenmill::cpu
