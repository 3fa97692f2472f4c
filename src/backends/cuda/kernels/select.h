#pragma once

// The best few of a block's logits, in order. The keep-th greatest of the threads' own greatest is
// a bar that the best all reach and few others do, and those few are ranked by counting.

#include "backends/cuda/kernels/common.h"

namespace tokenmill::cuda {

class Select {
 public:
  using Call = SelectCall;
  static constexpr int kThreads = kSelectThreads;
  static constexpr int kResidentBlocks = 2;

  TOKENMILL_DEVICE static void run(const Call& call) {
    auto* bar = reinterpret_cast<uint64_t*>(shared_memory());
    auto* passed_count = reinterpret_cast<int*>(bar + 1);
    uint64_t* tops = bar + 2;
    uint64_t* passed = tops + kThreads;
    wait_at_start();

    uint64_t keys[kSelectItems];
    uint64_t top = kNothing;
    TOKENMILL_UNROLL
    for (int item = 0; item < kSelectItems; ++item) {
      keys[item] = read(call, block_index(0) * kSelectPart + item * kThreads + thread_index());
      if (keys[item] > top) top = keys[item];
    }
    tops[thread_index()] = top;
    if (thread_index() == 0) {
      *bar = kNothing + 1;
      *passed_count = 0;
    }
    sync_block();
    if (top != kNothing && count_above(top, tops, kThreads) == call.keep - 1) *bar = top;
    sync_block();
    TOKENMILL_UNROLL
    for (const uint64_t key : keys) {
      if (key >= *bar) passed[fetch_add(passed_count, 1)] = key;
    }
    sync_block();
    const int count = *passed_count;
    for (int i = thread_index(); i < count || i < call.keep; i += kThreads) {
      const int rank = i < count ? count_above(passed[i], passed, count) : i;
      if (rank < call.keep) write(call, rank, i < count ? passed[i] : kNothing);
    }
  }

 private:
  static constexpr uint64_t kNothing = 0;
  static constexpr uint32_t kSign = 0x80000000;

  // A key is a score's bits, arranged to compare as integers, over its token's, inverted so that
  // the lowest wins a tie. NaN counts as minus infinity.
  TOKENMILL_DEVICE static uint64_t read(const Call& call, int index) {
    if (index >= call.count) return kNothing;
    const size_t place = static_cast<size_t>(block_index(1)) * call.count + index;
    if (!call.logits) return call.keys[place];
    const uint32_t bits = bits_of(fmaxf(call.logits[place], -INFINITY) + 0.0F);
    return uint64_t{bits & kSign ? ~bits : bits | kSign} << 32 | ~static_cast<uint32_t>(index);
  }

  TOKENMILL_DEVICE static void write(const Call& call, int rank, uint64_t key) {
    const int place = (block_index(1) * block_count(0) + block_index(0)) * call.keep + rank;
    if (block_count(0) > 1) {
      call.kept[place] = key;
      return;
    }
    const auto bits = static_cast<uint32_t>(key >> 32);
    call.best[place] = {static_cast<int32_t>(~key),
                        float_from(bits & kSign ? bits ^ kSign : ~bits)};
  }

  TOKENMILL_DEVICE static int count_above(uint64_t key, const uint64_t* keys, int count) {
    int above = 0;
    TOKENMILL_UNROLL_LOADS
    for (int i = 0; i < count; ++i) above += keys[i] > key;
    return above;
  }
};

}  // namespace tokenmill::cuda
