#pragma once

// Attention for prefill. A block keeps a tile of one KV head's queries in shared memory and streams
// the positions past them: values arrive while it scores, and the next keys while it mixes.

#include "backends/cuda/kernels/warp_attention.h"

namespace tokenmill::cuda {

template <int Width>
struct AttendTiled {
  using Call = AttentionCall;
  static constexpr int kThreads = kTiledWarps * kWarp;
  static constexpr int kResidentBlocks = 2;
  static constexpr int kQueries = tiled_queries(Width);
  static constexpr int kWarpQueries = kQueries / kTiledWarps;
  using Attention = WarpAttention<Width, kWarpQueries / kTileRows, kTiledPositions>;

  TOKENMILL_DEVICE static void run(const Call& call) {
    const int kv_head = block_index(0);
    const QueryTile tile = call.tiles[block_index(1)];
    const int group = call.heads / call.kv_heads;
    const Token token = call.tokens[tile.first_row];
    // Rows past the tile's end repeat its last query.
    const auto number_of = [&](int query) {
      return tile.first_query + least(query, tile.queries - 1);
    };
    const auto seen_by = [&](int query) {
      return seen_from(token.position + number_of(query) / group, call.window);
    };
    const Visible by_any = {seen_by(0).first, seen_by(kQueries).end};
    const Visible by_all = {seen_by(kQueries).first, seen_by(0).end};
    const int first_query = warp_index() * kWarpQueries;

    auto* queries = reinterpret_cast<SharedHead<Width>*>(shared_memory());
    SharedHead<Width>* keys = queries + kQueries;
    SharedHead<Width>* values = keys + kTiledPositions;
    const auto request = [&](SharedHead<Width>* to, Part part, int first) {
      TOKENMILL_UNROLL
      for (int page = 0; page < kTiledPositions; page += kPageSize) {
        copy_positions<Width, kPageSize, kThreads>(to + page, call, token, kv_head, part,
                                                   first + page, by_any);
      }
      end_copy_group();
    };

    wait_at_start();
    for (int piece = thread_index(); piece < kQueries * Width / 8; piece += kThreads) {
      const int query = piece / (Width / 8);
      const int column = piece % (Width / 8) * 8;
      const int number = number_of(query);
      copy_later(queries[query] + column, call.queries[tile.first_row + number / group] +
                                              (kv_head * group + number % group) * Width + column);
    }
    Attention attention;
    int first = by_any.first / kTiledPositions * kTiledPositions;
    request(keys, Part::kKeys, first);
    for (; first < by_any.end; first += kTiledPositions) {
      wait_for_copies<0>();
      sync_block();
      request(values, Part::kValues, first);
      attention.score(queries + first_query, keys, call.cap);
      if (first < by_all.first || first + kTiledPositions > by_all.end) {
        attention.mask(first,
                       [&](int row) { return seen_by(first_query + Attention::query_of(row)); });
      }
      wait_for_copies<0>();
      sync_block();
      if (first + kTiledPositions < by_any.end) request(keys, Part::kKeys, first + kTiledPositions);
      attention.weigh();
      attention.mix(values);
    }

    TOKENMILL_UNROLL
    for (int row = 0; row < Attention::kRows; ++row) {
      const float factor = divide(1, attention.sum(row));
      const int query = first_query + Attention::query_of(row);
      if (query >= tile.queries) continue;
      const int number = number_of(query);
      attention.for_each_pair(row, [&](int column, float a, float b) {
        write_attended(call, tile.first_row + number / group, kv_head * group + number % group,
                       column, a * factor, b * factor);
      });
    }
  }
};

}  // namespace tokenmill::cuda
