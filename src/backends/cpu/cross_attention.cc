#include "backends/cpu/cross_attention.h"

#include "model/clip_encoder.h"

namespace tokenmill::cpu {

void MemoryAttention::attend(Team& team, std::span<const TokenRun> runs, size_t layer,
                             const Rows& queries) {
  joined_.clear();
  for (const TokenRun& run : runs) {
    const KvBlock* kv = &static_cast<const CrossKv&>(memory_of(*run.step)).layers[layer];
    // The beams of one clip lie side by side, and so read its keys and values once between them.
    if (joined_.empty() || joined_.back().kv != kv) joined_.push_back({run.first_row, 0, kv});
    joined_.back().count += run.count;
  }
  attention_.attend(team, joined_, queries);
}

}  // namespace tokenmill::cpu
