#pragma once

// Attention for decode. One token's queries of a KV head are the rows of a tile, so its keys and
// values are read once. Its positions are dealt out to the warps of several blocks. A block merges
// its warps' results, and the last block to finish merges the blocks'.

#include "backends/cuda/kernels/warp_attention.h"

namespace tokenmill::cuda {

template <int Width>
class AttendSplit {
 public:
  using Call = AttentionCall;
  static constexpr int kThreads = kSplitWarps * kWarp;
  static constexpr int kResidentBlocks = Width <= 128 ? 2 : 1;

  TOKENMILL_DEVICE static void run(const Call& call) {
    let_next_kernel_start();
    const AttendSplit block(call);
    if (block_index(0) >= block.splits_) return wait_for_earlier_kernels();
    block.attend();
    sync_block();
    block.merge_warps();
    if (block.splits_ > 1 && block.is_last()) block.merge_blocks();
  }

 private:
  using Head = SharedHead<Width>;
  using Attention = WarpAttention<Width, 1, kSlice>;
  // A query's result over some positions: its values, their greatest score and their weights' sum.
  static constexpr int kPartial = Width + kPartialTotals;
  static constexpr int kWarpFloats = 2 * kSlice * sizeof(Head) / sizeof(float);
  static_assert(kTileRows * kPartial <= kWarpFloats);

  // Four values of such a result.
  struct Merged {
    Four<float> values = {};
    float greatest = kLeastScore;
    float sum = 0;
  };

  TOKENMILL_DEVICE explicit AttendSplit(const Call& call)
      : call_(call),
        row_(block_index(2)),
        token_(call.tokens[row_]),
        visible_(seen_from(token_.position, call.window)) {
    const int group = call.heads / call.kv_heads;
    const int first_query = block_index(1) / call.kv_heads * kTileRows;
    kv_head_ = block_index(1) % call.kv_heads;
    first_head_ = kv_head_ * group + first_query;
    queries_ = least(kTileRows, group - first_query);
    const int slices = (visible_.end + kSlice - 1) / kSlice - visible_.first / kSlice;
    splits_ = least(block_count(0), (slices + warps() - 1) / warps());
  }

  TOKENMILL_DEVICE static int warps() { return thread_count() / kWarp; }
  // Shared memory is the queries, the new key and value, a flag, and each warp's slice.
  TOKENMILL_DEVICE static Head* shared_heads() { return reinterpret_cast<Head*>(shared_memory()); }
  TOKENMILL_DEVICE static Head* slice_of(int warp) {
    return shared_heads() + kTileRows + 3 + warp * 2 * kSlice;
  }

  TOKENMILL_DEVICE bool stores() const { return call_.queries.data == nullptr; }

  TOKENMILL_DEVICE void request(int first) const {
    if (first >= visible_.end) return;
    const Visible stored = {visible_.first, stores() ? token_.position : visible_.end};
    Head* keys = slice_of(warp_index());
    copy_positions<Width, kSlice, kWarp>(keys, call_, token_, kv_head_, Part::kKeys, first, stored);
    copy_positions<Width, kSlice, kWarp>(keys + kSlice, call_, token_, kv_head_, Part::kValues,
                                         first, stored);
    end_copy_group();
  }

  TOKENMILL_DEVICE static void copy_head(uint16_t* to, const uint16_t* from) {
    if (lane_index() < Width / 8)
      store(to + lane_index() * 8, load<Four<uint32_t>>(from + lane_index() * 8));
  }

  // Fills the queries. Each block works out the new key and value too, as idle warps can, and one
  // of them stores those.
  TOKENMILL_DEVICE void prepare_heads(uint16_t* new_key) const {
    for (int index = warp_index(); index < queries_ + (stores() ? 2 : 0); index += warps()) {
      const int part = index - queries_;
      if (!stores()) {
        copy_head(shared_heads()[index], call_.queries[row_] + (first_head_ + index) * Width);
        continue;
      }
      const PreparedHead<Width> head(
          call_, row_,
          part < 0 ? first_head_ + index : call_.heads + part * call_.kv_heads + kv_head_);
      head.write(shared_heads()[part < 0 ? index : kTileRows + part]);
      if (part >= 0 && block_index(0) == 0 && block_index(1) == kv_head_)
        head.write(new_key + part * kPageSize * Width);
    }
  }

  // Leaves each warp's partial results in place of its slice.
  TOKENMILL_DEVICE void attend() const {
    int first = (visible_.first / kSlice + block_index(0) * warps() + warp_index()) * kSlice;
    uint16_t* new_key = stored_key<Width>(call_, token_, kv_head_, token_.position);
    for (int unused = queries_ + warp_index(); unused < kTileRows; unused += warps()) {
      if (lane_index() < Width / 8)
        store(shared_heads()[unused] + lane_index() * 8, Four<uint32_t>{});
    }
    // Unless Store runs in this step, earlier steps wrote all that is stored.
    if (stores()) request(first);
    wait_for_earlier_kernels();
    if (!stores()) request(first);
    prepare_heads(new_key);
    sync_block();

    Attention attention;
    Head* keys = slice_of(warp_index());
    while (first < visible_.end) {
      wait_for_copies<0>();
      sync_warp();
      if (stores() && first + kSlice > token_.position) {
        copy_head(keys[token_.position - first], shared_heads()[kTileRows]);
        copy_head(keys[kSlice + token_.position - first], shared_heads()[kTileRows + 1]);
        sync_warp();
      }
      attention.score(shared_heads(), keys, call_.cap);
      attention.mask(first, [&](int) { return visible_; });
      attention.weigh();
      attention.mix(keys + kSlice);
      sync_warp();
      first += splits_ * warps() * kSlice;
      request(first);
    }

    TOKENMILL_UNROLL
    for (int row = 0; row < Attention::kRows; ++row) {
      const float sum = attention.sum(row);
      if (Attention::query_of(row) >= queries_) continue;
      float* partial = reinterpret_cast<float*>(keys) + Attention::query_of(row) * kPartial;
      attention.for_each_pair(row, [&](int column, float a, float b) {
        store(partial + column, TwoWords{{bits_of(a), bits_of(b)}});
      });
      if (lane_index() % 4 == 0)
        store(partial + Width, TwoWords{{bits_of(attention.greatest(row)), bits_of(sum)}});
    }
  }

  TOKENMILL_DEVICE static Merged merge(const float* partial, int count, int stride, int column) {
    Merged merged;
    TOKENMILL_UNROLL_LOADS
    for (int part = 0; part < count; ++part, partial += stride) {
      const auto values = load<Four<float>>(partial + column);
      const auto [totals] = load<TwoWords>(partial + Width);
      const float top = fmaxf(merged.greatest, float_from(totals[0]));
      const float old_weight = power_of_two((merged.greatest - top) * kLog2E);
      const float new_weight = power_of_two((float_from(totals[0]) - top) * kLog2E);
      merged.greatest = top;
      merged.sum = merged.sum * old_weight + float_from(totals[1]) * new_weight;
      TOKENMILL_UNROLL
      for (int i = 0; i < 4; ++i)
        merged.values.at[i] = merged.values.at[i] * old_weight + values.at[i] * new_weight;
    }
    return merged;
  }

  template <class Visit>
  TOKENMILL_DEVICE void for_each_four(const Visit& visit) const {
    for (int i = 4 * thread_index(); i < queries_ * Width; i += 4 * thread_count())
      visit(i / Width, i % Width);
  }

  TOKENMILL_DEVICE float* partials_of(int query) const {
    return call_.partials + (row_ * call_.heads + first_head_ + query) * block_count(0) * kPartial;
  }

  TOKENMILL_DEVICE void write(int query, int column, const Merged& merged) const {
    const float factor = divide(1, merged.sum);
    const auto& [at] = merged.values;
    write_attended(call_, row_, first_head_ + query, column, at[0] * factor, at[1] * factor);
    write_attended(call_, row_, first_head_ + query, column + 2, at[2] * factor, at[3] * factor);
  }

  TOKENMILL_DEVICE void merge_warps() const {
    for_each_four([&](int query, int column) {
      const Merged merged = merge(reinterpret_cast<float*>(slice_of(0)) + query * kPartial, warps(),
                                  kWarpFloats, column);
      if (splits_ == 1) return write(query, column, merged);
      float* partial = partials_of(query) + block_index(0) * kPartial;
      store(partial + column, merged.values);
      if (column == 0)
        store(partial + Width, TwoWords{{bits_of(merged.greatest), bits_of(merged.sum)}});
    });
  }

  TOKENMILL_DEVICE bool is_last() const {
    uint16_t& last = shared_heads()[kTileRows + 2][0];
    sync_block();
    if (thread_index() == 0) {
      int* arrivals = call_.arrivals + row_ * block_count(1) + block_index(1);
      fence_device();
      last = fetch_add(arrivals, 1) == splits_ - 1;
      fence_device();
      if (last) *arrivals = 0;
    }
    sync_block();
    return last;
  }

  TOKENMILL_DEVICE void merge_blocks() const {
    for_each_four([&](int query, int column) {
      write(query, column, merge(partials_of(query), splits_, kPartial, column));
    });
  }

  const Call& call_;
  int row_;
  Token token_;
  Visible visible_;
  int kv_head_;
  int first_head_;
  int queries_;
  int splits_;  // that have positions; none for a row that only fills the batch
};

}  // namespace tokenmill::cuda
