#include "backends/cuda/launch_plans.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"

namespace tokenmill::cuda {
namespace {

// The card keeps this much shared memory for each block.
constexpr int kReservedBytes = 1024;
// Beyond this, the last block's merge takes longer than more splits save.
constexpr int kMaxSplits = 32;
// For each group of tokens: a thread finishes one, and their sums take the room of about a stage.
constexpr int kRoundRows = kMultiplyWarps * kWarp / 2;

}  // namespace

int bucket_of(int rows) {
  if (rows > kFewRows) return rows;
  return rows <= kPassTokens ? static_cast<int>(std::bit_ceil<unsigned>(rows))
                             : round_up(rows, kPassTokens);
}

bool multiplies_packed(const MatrixLayout& layout, int tokens) {
  return tokens <= (is_quantised(layout.codes) ? kFewRows : kPassTokens);
}

MultiplyPlan plan_multiply(const Properties& card, const MatrixLayout& layout, int tokens,
                           int inputs_stride) {
  const int pass = std::min(tokens, kPassTokens);
  const int groups = ceil_div(pass, kGroupTokens);
  const int stage_bytes = kMultiplyWarps * layout.chunk_bytes();
  // The fewest blocks that finish as soon, so that all have as many tiles and end together.
  const int block_tiles = ceil_div(layout.tiles, card.multiprocessors);
  const int blocks = ceil_div(layout.tiles, block_tiles);
  const int round_tiles = std::min(block_tiles, kRoundRows * groups / (pass * kTileRows));
  const int sums_bytes =
      round_tiles * kMultiplyWarps * pass * kTileRows * static_cast<int>(sizeof(float));
  const int inputs_bytes =
      pass * (inputs_stride + kStagedPadding) * static_cast<int>(sizeof(uint16_t));
  const int whole = card.shared_bytes;
  // With half of a multiprocessor, the next kernel fills its rings in the other half.
  const int half = groups == 1 ? (whole - kReservedBytes) / 2 : whole;

  // The first choice that leaves two stages, so that one arrives while the other is used.
  const struct {
    int bytes;
    bool staged;
  } choices[] = {{half, true}, {whole, true}, {half, false}, {whole, false}};
  int stages = 0;
  bool staged = false;
  for (const auto& choice : choices) {
    staged = choice.staged;
    stages = std::min(kMaxStages,
                      (choice.bytes - sums_bytes - (staged ? inputs_bytes : 0)) / stage_bytes);
    if (stages >= 2) break;
  }

  const int sums_offset = stages * stage_bytes;
  const int inputs_offset = sums_offset + sums_bytes;
  return {.launch = {.kernel = {KernelKind::kMultiply, layout.codes, layout.zero_points, groups},
                     .blocks = {blocks, ceil_div(tokens, kPassTokens), 1},
                     .threads = kMultiplyWarps * kWarp,
                     .shared_bytes = inputs_offset + (staged ? inputs_bytes : 0)},
          .stages = stages,
          .round_tiles = round_tiles,
          .sums_offset = sums_offset,
          .inputs_offset = staged ? inputs_offset : 0};
}

int head_width_of(size_t head_size) {
  for (const int width : kHeadWidths) {
    if (head_size <= static_cast<size_t>(width)) return width;
  }
  return 0;
}

Launch plan_split_attention(const Properties& card, const Shape& shape, int rows) {
  const int width = head_width_of(shape.head_size);
  const int tiles =
      static_cast<int>(shape.kv_heads * ceil_div(shape.heads / shape.kv_heads, kTileRows));
  int warps = kSplitWarps;
  while (split_shared_bytes(width, warps) > card.shared_bytes) warps /= 2;
  return {
      .kernel = {.kind = KernelKind::kSplit, .head_width = width},
      .blocks = {std::min(kMaxSplits, ceil_div(card.multiprocessors, tiles * rows)), tiles, rows},
      .threads = warps * kWarp,
      .shared_bytes = split_shared_bytes(width, warps)};
}

}  // namespace tokenmill::cuda
