#pragma once

// From the QKV projection's outputs to queries, keys and values in fp16.

#include "backends/cuda/kernels/common.h"

namespace tokenmill::cuda {

// Where a position's key is. Its value is kPageSize heads on.
template <int Width>
TOKENMILL_DEVICE uint16_t* stored_key(const AttentionCall& call, const Token& token, int kv_head,
                                      int position) {
  uint16_t* page = call.pages[token.first_page + position / kPageSize].kinds[call.windowed];
  return page + call.layer_offset + kv_head * head_page_values(Width) +
         position % kPageSize * Width;
}

// One head of a row, across a warp: clamped, normed, turned and scaled as its kind requires. Heads
// are numbered as the projection has them: queries, then keys, then values.
template <int Width>
class PreparedHead {
 public:
  TOKENMILL_DEVICE PreparedHead(const AttentionCall& call, int row, int head) {
    const bool is_query = head < call.heads;
    const bool is_value = head >= call.heads + call.kv_heads;
    const NormView& norm = is_query ? call.query_norm : call.key_norm;
    const int pairs = is_value ? 0 : call.pairs;
    const float* from = call.qkv[row] + head * call.head_size;
    const float limit = call.limit > 0 ? call.limit : INFINITY;
    const auto partner = [&](int i) {
      return i < pairs ? i + pairs : i < 2 * pairs ? i - pairs : i;
    };

    // A lane reads each value's partner too, so that nothing crosses lanes but the norm's sums.
    float own[kEach] = {};
    float other[kEach] = {};
    float cos[kEach] = {};
    float sin[kEach] = {};
    for_each_value(call, [&](int part, int i) {
      own[part] = fminf(fmaxf(from[i], -limit), limit);
      other[part] = fminf(fmaxf(from[partner(i)], -limit), limit);
      const int pair = least(i, partner(i));
      cos[part] = i < 2 * pairs ? call.angles[row][pair] : 1;
      sin[part] = i < 2 * pairs ? call.angles[row][pairs + pair] : 0;
    });
    if (norm.weight && !is_value) {
      float sum = 0;
      float squares = 0;
      for_each_value(call, [&](int part, int) {
        sum += own[part];
        squares += own[part] * own[part];
      });
      const Moments moments(norm, warp_sum(sum), warp_sum(squares));
      const auto normed = [&](float x, int i) {
        return moments.apply(x, norm.weight[i]) + (norm.bias ? norm.bias[i] : 0);
      };
      for_each_value(call, [&](int part, int i) {
        own[part] = normed(own[part], i);
        other[part] = normed(other[part], partner(i));
      });
    }
    for_each_value(call, [&](int part, int i) {
      const float turned =
          own[part] * cos[part] + other[part] * (i < pairs ? -sin[part] : sin[part]);
      values_[part] = to_half(is_query ? turned * call.scale : turned);
    });
  }

  TOKENMILL_DEVICE void write(uint16_t* to) const {
    TOKENMILL_UNROLL
    for (int part = 0; part < kEach; ++part) to[part * kWarp + lane_index()] = values_[part];
  }

 private:
  static constexpr int kEach = Width / kWarp;

  template <class Visit>
  TOKENMILL_DEVICE static void for_each_value(const AttentionCall& call, const Visit& visit) {
    TOKENMILL_UNROLL
    for (int part = 0; part < kEach; ++part) {
      const int i = part * kWarp + lane_index();
      if (i < call.head_size) visit(part, i);
    }
  }

  uint16_t values_[kEach] = {};
};

template <int Width>
struct Store {
  using Call = AttentionCall;
  static constexpr int kThreads = kStoreWarps * kWarp;
  static constexpr int kResidentBlocks = 4;

  TOKENMILL_DEVICE static void run(const Call& call) {
    const int row = block_index(1);
    const int head = block_index(0) * kStoreWarps + warp_index();
    const Token token = call.tokens[row];
    wait_at_start();
    if (token.position < 0 || head >= call.heads + 2 * call.kv_heads) return;
    const int kv = head - call.heads;
    uint16_t* to = kv < 0 ? call.queries[row] + head * Width
                          : stored_key<Width>(call, token, kv % call.kv_heads, token.position) +
                                kv / call.kv_heads * kPageSize * Width;
    PreparedHead<Width>(call, row, head).write(to);
  }
};

}  // namespace tokenmill::cuda
