#pragma once

#include "backends/cuda/kernels/heads.h"

namespace tokenmill::cuda {

// Heads in shared memory.
template <int Width>
using SharedHead = uint16_t[Width + kHeadPadding];

struct Visible {
  int first;
  int end;

  TOKENMILL_DEVICE bool has(int position) const { return position >= first && position < end; }
};

TOKENMILL_DEVICE Visible seen_from(int position, int window) {
  return {window > 0 && position >= window ? position + 1 - window : 0, position + 1};
}

enum class Part { kKeys, kValues };

// Starts to copy the keys or values of `Count` positions within a page, with `Threads` threads.
// Those outside `stored` become zeros: their bytes may be anything, or their page gone.
template <int Width, int Count, int Threads>
TOKENMILL_DEVICE void copy_positions(SharedHead<Width>* to, const AttentionCall& call,
                                     const Token& token, int kv_head, Part part, int first,
                                     Visible stored) {
  constexpr int kPieces = Width / 8;
  static_assert(Count * kPieces % Threads == 0);
  const bool any = first < stored.end && first + Count > stored.first;
  const uint16_t* from = stored_key<Width>(call, token, kv_head, any ? first : token.position) +
                         (part == Part::kValues ? kPageSize * Width : 0);
  TOKENMILL_UNROLL
  for (int round = 0; round < Count * kPieces / Threads; ++round) {
    const unsigned piece = round * Threads + static_cast<unsigned>(thread_index()) % Threads;
    const bool valid = stored.has(first + piece / kPieces);
    copy_later(to[piece / kPieces] + piece % kPieces * 8, valid ? from + piece * 8 : from, valid);
  }
}

// Below any real score, and finite, so that a query which has seen nothing yet makes no NaN.
inline constexpr float kLeastScore = -1e30F;

// A warp's streaming softmax for `Tiles` tiles of 16 queries, `Positions` at a time. A lane has two
// rows of each tile, as in multiply_add, and numbers them 2 * tile and the next.
template <int Width, int Tiles, int Positions>
class WarpAttention {
 public:
  static constexpr int kRows = 2 * Tiles;

  TOKENMILL_DEVICE WarpAttention() {
    TOKENMILL_UNROLL
    for (float& greatest : greatest_) greatest = kLeastScore;
  }

  TOKENMILL_DEVICE static int query_of(int row) { return row * 8 + lane_index() / 4; }

  TOKENMILL_DEVICE void score(const SharedHead<Width>* queries, const SharedHead<Width>* keys,
                              float cap) {
    const int lane = lane_index();
    for_each_score([](float& score, int, int) { score = 0; });
    TOKENMILL_UNROLL
    for (int column = 0; column < Width; column += 16) {
      uint32_t query[Tiles][4];
      TOKENMILL_UNROLL
      for (int tile = 0; tile < Tiles; ++tile) {
        load_matrices<false>(query[tile],
                             queries[tile * kTileRows + lane % 16] + column + lane / 16 * 8);
      }
      TOKENMILL_UNROLL
      for (int group = 0; group < Positions / 8; group += 2) {
        uint32_t key[4];
        load_matrices<false>(
            key, keys[group * 8 + lane / 16 * 8 + lane % 8] + column + lane / 8 % 2 * 8);
        TOKENMILL_UNROLL
        for (int tile = 0; tile < Tiles; ++tile) {
          multiply_add<false>(scores_[tile][group], query[tile], key[0], key[1]);
          multiply_add<false>(scores_[tile][group + 1], query[tile], key[2], key[3]);
        }
      }
    }
    if (cap != 0) for_each_score([&](float& score, int, int) { score = soft_cap(score, cap); });
  }

  // `seen(row)` gives a Visible.
  template <class Seen>
  TOKENMILL_DEVICE void mask(int first_position, const Seen& seen) {
    Visible visible[kRows];
    TOKENMILL_UNROLL
    for (int row = 0; row < kRows; ++row) visible[row] = seen(row);
    for_each_score([&](float& score, int row, int position) {
      if (!visible[row].has(first_position + position)) score = -INFINITY;
    });
  }

  // Turns the scores into weights, and rescales the sums so far to match.
  TOKENMILL_DEVICE void weigh() {
    float tops[kRows];
    TOKENMILL_UNROLL
    for (int row = 0; row < kRows; ++row) tops[row] = greatest_[row];
    for_each_score([&](float& score, int row, int) { tops[row] = fmaxf(tops[row], score); });
    TOKENMILL_UNROLL
    for (int row = 0; row < kRows; ++row) {
      float top = fmaxf(tops[row], exchange(tops[row], 1));
      top = fmaxf(top, exchange(top, 2));
      const float shrink = power_of_two((greatest_[row] - top) * kLog2E);
      greatest_[row] = top;
      tops[row] = top * kLog2E;
      sum_[row] *= shrink;
      TOKENMILL_UNROLL
      for (int i = 0; i < Width / 4; ++i) values_[row / 2][i / 2][row % 2 * 2 + i % 2] *= shrink;
    }
    for_each_score([&](float& score, int row, int) {
      score = power_of_two(score * kLog2E - tops[row]);
      sum_[row] += score;
    });
  }

  TOKENMILL_DEVICE void mix(const SharedHead<Width>* values) {
    const int lane = lane_index();
    TOKENMILL_UNROLL
    for (int group = 0; group < Positions / 8; group += 2) {
      uint32_t weights[Tiles][4];
      TOKENMILL_UNROLL
      for (int i = 0; i < 4 * Tiles; ++i) {
        const float (&scores)[4] = scores_[i / 4][group + i % 4 / 2];
        weights[i / 4][i % 4] = to_pair(scores[i % 2 * 2], scores[i % 2 * 2 + 1]);
      }
      TOKENMILL_UNROLL
      for (int column = 0; column < Width; column += 16) {
        uint32_t value[4];
        load_matrices<true>(value, values[group * 8 + lane % 16] + column + lane / 16 * 8);
        TOKENMILL_UNROLL
        for (int tile = 0; tile < Tiles; ++tile) {
          multiply_add<false>(values_[tile][column / 8], weights[tile], value[0], value[1]);
          multiply_add<false>(values_[tile][column / 8 + 1], weights[tile], value[2], value[3]);
        }
      }
    }
  }

  TOKENMILL_DEVICE float greatest(int row) const { return greatest_[row]; }

  // Of a row's weights. The whole warp calls it.
  TOKENMILL_DEVICE float sum(int row) const {
    const float half = sum_[row] + exchange(sum_[row], 1);
    return half + exchange(half, 2);
  }

  // Calls put(column, first, second) for this lane's pairs of a row, not yet divided by its sum.
  template <class Put>
  TOKENMILL_DEVICE void for_each_pair(int row, const Put& put) const {
    TOKENMILL_UNROLL
    for (int group = 0; group < Width / 8; ++group) {
      const float (&values)[4] = values_[row / 2][group];
      put(group * 8 + lane_index() % 4 * 2, values[row % 2 * 2], values[row % 2 * 2 + 1]);
    }
  }

 private:
  template <class Visit>
  TOKENMILL_DEVICE void for_each_score(const Visit& visit) {
    TOKENMILL_UNROLL
    for (int row = 0; row < kRows; ++row) {
      TOKENMILL_UNROLL
      for (int i = 0; i < Positions / 4; ++i) {
        visit(scores_[row / 2][i / 2][row % 2 * 2 + i % 2], row,
              i / 2 * 8 + lane_index() % 4 * 2 + i % 2);
      }
    }
  }

  float scores_[Tiles][Positions / 8][4];
  float values_[Tiles][Width / 8][4] = {};
  float greatest_[kRows];
  float sum_[kRows] = {};  // of this lane's weights
};

// Writes two neighbouring values of a head's result, where the head has them.
TOKENMILL_DEVICE void write_attended(const AttentionCall& call, int row, int head, int column,
                                     float first, float second) {
  if (column >= call.head_size) return;
  store(call.out[row] + head * call.head_size + column, to_pair(first, second, call.bfloat));
}

}  // namespace tokenmill::cuda
