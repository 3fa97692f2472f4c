#include "backends/cuda/launch_plans.h"

#include <gtest/gtest.h>

namespace tokenmill::cuda {
namespace {

// From NVIDIA's tables of compute capabilities.
constexpr Properties kCards[] = {{"A100", 80, 108, 163 * 1024, 0},
                                 {"RTX 3050", 86, 20, 99 * 1024, 0},
                                 {"RTX 4090", 89, 128, 99 * 1024, 0},
                                 {"H100", 90, 132, 227 * 1024, 0}};

TEST(LaunchPlans, PadFewRowsToABucketAndLeaveMany) {
  const std::pair<int, int> cases[] = {{1, 1},   {2, 2},   {3, 4},   {9, 16},
                                       {17, 32}, {33, 48}, {64, 64}, {65, 65}};
  for (const auto& [rows, bucket] : cases) EXPECT_EQ(bucket_of(rows), bucket);
}

TEST(LaunchPlans, FitEveryProductInEveryCard) {
  const MatrixLayout forms[] = {{Codes::kBFloat16, false, 0, 1792, 0},
                                {Codes::kInt8, true, 2, 3, 0},
                                {Codes::kInt4, false, 1, 256, 0}};
  for (const Properties& card : kCards) {
    for (MatrixLayout layout : forms) {
      for (const int columns : {128, 4096, 28672}) {
        layout.chunks = columns / chunk_inputs(layout.codes);
        for (int tokens = 1; multiplies_packed(layout, tokens); ++tokens) {
          const MultiplyPlan plan = plan_multiply(card, layout, tokens, columns);
          ASSERT_GE(plan.stages, 1) << card.name;
          ASSERT_LE(plan.launch.shared_bytes, card.shared_bytes) << card.name;
          ASSERT_LE(plan.launch.blocks[0], std::min(layout.tiles, card.multiprocessors));
        }
      }
    }
  }
}

TEST(LaunchPlans, LeaveRoomForTheNextKernelInDecode) {
  const Properties& hopper = kCards[3];
  for (const Codes codes : {Codes::kBFloat16, Codes::kInt8, Codes::kInt4}) {
    const int columns = 14336;  // Llama-3.1-8B's widest
    const MultiplyPlan plan = plan_multiply(
        hopper, {codes, false, is_quantised(codes), 256, columns / chunk_inputs(codes)}, 1,
        columns);
    EXPECT_LE(2 * (plan.launch.shared_bytes + 1024), 228 * 1024);
    EXPECT_GT(plan.inputs_offset, 0);
  }
}

TEST(LaunchPlans, FitAttentionInEveryCardAndItsScratch) {
  for (const Properties& card : kCards) {
    for (const int width : kHeadWidths) {
      EXPECT_LE(tiled_shared_bytes(width), card.shared_bytes);
      for (const size_t kv_heads : {1, 8, 40}) {
        for (int rows = 1; rows <= 200; ++rows) {
          const Launch launch = plan_split_attention(
              card, {.heads = 40, .kv_heads = kv_heads, .head_size = static_cast<size_t>(width)},
              rows);
          const auto [splits, tiles, tokens] = launch.blocks;
          ASSERT_LE(launch.shared_bytes, card.shared_bytes);
          ASSERT_TRUE(splits == 1 ||
                      splits * tiles * tokens <= max_split_blocks(card.multiprocessors));
        }
      }
    }
  }
}

}  // namespace
}  // namespace tokenmill::cuda
