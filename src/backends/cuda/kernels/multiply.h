#pragma once

// A few tokens by packed weights, with the norm before it and the gate or residual after. It is as
// fast as the weights can be read. They are the tensor core's 16 rows and the tokens its 8 columns,
// and a block's warps share out each tile's chunks.
//
// Weights do not depend on earlier kernels, so a block fills its rings while those still run. That
// keeps memory busy across the boundaries between kernels, and through attention.

#include <type_traits>

#include "backends/cuda/kernels/chunk.h"
#include "backends/cuda/kernels/finish.h"
#include "backends/cuda/kernels/normalise.h"

namespace tokenmill::cuda {

// Brings one warp's chunks to shared memory, in the order in which it needs them.
template <Codes Kind>
class ChunkRing {
 public:
  TOKENMILL_DEVICE explicit ChunkRing(const MultiplyCall& call)
      : call_(call),
        chunk_bytes_(call.layout.chunk_bytes()),
        first_slot_(warp_index() * call.stages * chunk_bytes_),
        slot_(first_slot_),
        tile_(warp_index() < call.layout.chunks ? block_index(0) : call.layout.tiles),
        chunk_(warp_index()) {
    for (int stage = 0; stage < call.stages; ++stage) request();
  }

  TOKENMILL_DEVICE const std::byte* oldest() const {
    wait<kMaxStages>();
    sync_warp();
    return shared_memory() + slot_;
  }

  TOKENMILL_DEVICE void replace_oldest() {
    sync_warp();
    request();
  }

 private:
  // The instruction takes a constant.
  template <int Stages>
  TOKENMILL_DEVICE void wait() const {
    if constexpr (Stages > 1) {
      if (call_.stages < Stages) return wait<Stages - 1>();
    }
    wait_for_copies<Stages - 1>();
  }

  TOKENMILL_DEVICE void request() {
    if (tile_ < call_.layout.tiles) {
      copy(shared_memory() + slot_);
      chunk_ += kMultiplyWarps;
      if (chunk_ >= call_.layout.chunks) {
        chunk_ = warp_index();
        tile_ += block_count(0);
      }
    }
    end_copy_group();
    slot_ += chunk_bytes_;
    if (slot_ == first_slot_ + call_.stages * chunk_bytes_) slot_ = first_slot_;
  }

  TOKENMILL_DEVICE void copy(std::byte* to) const {
    const int lane = lane_index();
    const int chunks = call_.layout.chunks;
    if constexpr (is_quantised(Kind)) {
      const auto index = static_cast<uint32_t>(tile_ * chunks + chunk_);
      const std::byte* from =
          call_.weights + lane * 16 + size_t{index} * static_cast<uint32_t>(chunk_bytes_);
      TOKENMILL_UNROLL
      for (int first = 0; first <= chunk_code_bytes(Kind); first += 16 * kWarp) {
        if (first < chunk_code_bytes(Kind) || first + lane * 16 < chunk_bytes_) {
          copy_later(to + first + lane * 16, from + first);
        }
      }
    } else {
      TOKENMILL_UNROLL
      for (int first = 0; first < kTileRows; first += 4) {
        const int row = first + lane / 8;
        const size_t line = static_cast<size_t>(tile_ * kTileRows + row) * chunks + chunk_;
        copy_later(to + FloatChunk::offset(row, lane % 8),
                   call_.weights + line * 128 + lane % 8 * 16);
      }
    }
  }

  const MultiplyCall& call_;
  int chunk_bytes_;
  int first_slot_;
  int slot_;
  int tile_;  // of the next chunk to ask for
  int chunk_;
};

template <Codes Kind, bool ZeroPoints, int Groups>
class Multiply {
 public:
  using Call = MultiplyCall;
  static constexpr int kThreads = kMultiplyWarps * kWarp;
  static constexpr int kResidentBlocks = Groups == 1 ? 2 : 1;

  TOKENMILL_DEVICE static void run(const Call& call) {
    let_next_kernel_start();
    const int first_token = block_index(1) * kPassTokens;
    const int tokens = least(kPassTokens, call.tokens - first_token);
    ChunkRing<Kind> ring(call);
    const Rows<uint16_t> all_inputs = stage_inputs(call, first_token, tokens);
    const uint16_t* inputs[Groups];
    TOKENMILL_UNROLL
    for (int group = 0; group < Groups; ++group) {
      const int token = least(group * kGroupTokens + lane_index() / 4, tokens - 1);
      inputs[group] = all_inputs[token] + lane_index() % 4 * 8;
    }
    // Adding up the warps' sums takes as long as a tile does, so it is done for many at once.
    const int tile_sums = tokens * kTileRows;
    for (int tile = block_index(0); tile < call.layout.tiles;) {
      const int first_tile = tile;
      int count = 0;
      for (; count < call.round_tiles && tile < call.layout.tiles;
           ++count, tile += block_count(0)) {
        Sums sums = {};
        for (int chunk = warp_index(); chunk < call.layout.chunks; chunk += kMultiplyWarps) {
          add(sums, Chunk(ring.oldest(), call.layout), inputs, chunk * chunk_inputs(Kind));
          ring.replace_oldest();
        }
        share(sums, shared_sums(call) + (count * kMultiplyWarps + warp_index()) * tile_sums,
              tokens);
      }
      sync_block();
      finish_round(call, first_tile, count, first_token, tokens);
      if (tile < call.layout.tiles) sync_block();
    }
  }

 private:
  using Chunk =
      std::conditional_t<is_quantised(Kind), QuantisedChunk<Kind, ZeroPoints>, FloatChunk>;
  // Two chains of products hide half of the tensor core's latency.
  using Sums = float[Groups][2][4];
  static constexpr bool kBFloat = Kind == Codes::kBFloat16;

  TOKENMILL_DEVICE static float* shared_sums(const Call& call) {
    return reinterpret_cast<float*>(shared_memory() + call.sums_offset);
  }

  // Waits for the inputs, and returns where this pass's are.
  TOKENMILL_DEVICE static Rows<uint16_t> stage_inputs(const Call& call, int first_token,
                                                      int tokens) {
    const Rows<uint16_t> staged = {
        reinterpret_cast<uint16_t*>(shared_memory() + call.inputs_offset),
        call.inputs.stride + kStagedPadding};
    if (call.normed.norm.weight) {
      const RowNormaliser normaliser(call.normed.norm);
      for (int token = 0; token < tokens; ++token) {
        const float* row = row_of(call.normed, first_token + token);
        wait_for_earlier_kernels();
        normaliser.run(row, shared_sums(call) + token * kNormSharedFloats,
                       [&](int first, const Four<float>& normed) {
                         store_halves(staged[token] + first, normed, kBFloat);
                       });
      }
    } else {
      wait_for_earlier_kernels();
      if (call.inputs_offset == 0) return {call.inputs[first_token], call.inputs.stride};
      for (int token = 0; token < tokens; ++token) {
        for (int first = 8 * thread_index(); first < call.layout.columns(); first += 8 * kThreads) {
          copy_later(staged[token] + first, call.inputs[first_token + token] + first);
        }
      }
      end_copy_group();
      wait_for_copies<0>();
    }
    sync_block();
    return staged;
  }

  TOKENMILL_DEVICE static void add(Sums& sums, const Chunk& chunk,
                                   const uint16_t* (&inputs)[Groups], int first_input) {
    TOKENMILL_UNROLL
    for (int block = 0; block < chunk_inputs(Kind) / 32; ++block) {
      const Four<uint32_t> upper = chunk.weights(0, block);
      const Four<uint32_t> lower = chunk.weights(1, block);
      TOKENMILL_UNROLL
      for (int group = 0; group < Groups; ++group) {
        const auto x = load<Four<uint32_t>>(inputs[group] + first_input + block * 32);
        TOKENMILL_UNROLL
        for (int i = 0; i < 4; i += 2) {
          multiply_add<kBFloat>(sums[group][i / 2],
                                {upper.at[i], lower.at[i], upper.at[i + 1], lower.at[i + 1]},
                                x.at[i], x.at[i + 1]);
        }
      }
    }
  }

  // Writes a warp's sums as [token][row].
  TOKENMILL_DEVICE static void share(const Sums& sums, float* to, int tokens) {
    TOKENMILL_UNROLL
    for (int i = 0; i < 4 * Groups; ++i) {
      const int token = i / 4 * kGroupTokens + lane_index() % 4 * 2 + i % 2;
      const int row = i % 4 / 2 * 8 + lane_index() / 4;
      if (token < tokens)
        to[token * kTileRows + row] = sums[i / 4][0][i % 4] + sums[i / 4][1][i % 4];
    }
  }

  // A thread for each tile, token and row.
  TOKENMILL_DEVICE static void finish_round(const Call& call, int first_tile, int tiles,
                                            int first_token, int tokens) {
    const Output& out = call.output;
    const int count = tiles * tokens;
    if (warp_index() * kWarp >= count * kTileRows) return;
    const int wanted = static_cast<unsigned>(thread_index()) / kTileRows;
    // Exact for such small numbers, and a fifth of the instructions of a division.
    const int tile = static_cast<int>(divide(least(wanted, count - 1) + 0.5F, tokens));
    const int token = least(wanted, count - 1) - tile * tokens;
    const int row = lane_index() % kTileRows;
    const float* sums =
        shared_sums(call) + (tile * kMultiplyWarps * tokens + token) * kTileRows + row;
    float quarters[4] = {};
    TOKENMILL_UNROLL
    for (int warp = 0; warp < kMultiplyWarps; ++warp)
      quarters[warp % 4] += sums[warp * tokens * kTileRows];
    const float sum = (quarters[0] + quarters[1]) + (quarters[2] + quarters[3]);
    const float other = exchange(sum, 8);
    const int tile_outputs = out.gated ? kTileRows / 2 : kTileRows;
    const int output = (first_tile + tile * block_count(0)) * tile_outputs + row;
    if (wanted < count && row < tile_outputs && output < out.outputs) {
      finish_output(out, first_token + token, output, sum, other);
    }
  }
};

}  // namespace tokenmill::cuda
