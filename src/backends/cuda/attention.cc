#include "backends/cuda/attention.h"

#include <algorithm>
#include <climits>

#include "backends/cuda/launch_plans.h"

namespace tokenmill::cuda {

Attention::Memory::Memory(Scratch& scratch, const Shape& shape, int multiprocessors)
    : qkv(scratch.rows<float>(kMaxStepTokens, size_of(LinearRole::kQkv, shape).outputs)),
      queries(scratch.rows<uint16_t>(kMaxStepTokens, shape.heads * head_width_of(shape.head_size))),
      attended(scratch.rows<uint16_t>(kMaxStepTokens, shape.heads * shape.head_size)),
      partials(scratch.values<float>(max_split_blocks(multiprocessors) * kTileRows *
                                     (head_width_of(shape.head_size) + kPartialTotals))),
      arrivals(scratch.values<int>(max_split_blocks(multiprocessors))) {}

Attention::Attention(const Gpu& gpu, Scratch& scratch, const Transformer& model, const KvCache& kv)
    : gpu_(gpu),
      kv_(kv),
      shape_(model.shape),
      limit_(model.qkv_limit),
      scale_(model.attention_scale),
      cap_(model.attention_cap),
      memory_(scratch, shape_, gpu.properties().multiprocessors) {
  for (const Rotary& rotary : model.rotaries)
    pairs_.push_back(static_cast<int>(rotary.tables.cos->columns()));
}

void Attention::attend(const Step& step, const AttentionLayer& layer,
                       const PackedLinear& reader) const {
  const AttentionCall call = {
      .tokens = step.tokens(),
      .pages = step.pages(),
      .windowed = kv_.layers()[layer.index].windowed,
      .layer_offset = kv_.layer_offset(layer.index),
      .heads = static_cast<int>(shape_.heads),
      .kv_heads = static_cast<int>(shape_.kv_heads),
      .head_size = static_cast<int>(shape_.head_size),
      .qkv = memory_.qkv,
      .limit = limit_,
      .query_norm = layer.query_norm,
      .key_norm = layer.key_norm,
      .angles = layer.rotary ? step.angles(*layer.rotary) : Rows<const float>{},
      .pairs = layer.rotary ? pairs_[*layer.rotary] : 0,
      .scale = scale_,
      .queries = step.single_tokens() ? Rows<uint16_t>{} : memory_.queries,
      .window = static_cast<int>(std::min<size_t>(layer.window, INT_MAX)),
      .cap = cap_,
      .tiles = step.tiles().data(),
      .partials = memory_.partials,
      .arrivals = memory_.arrivals,
      .out = memory_.attended,
      .bfloat = reader.matrix.layout.bfloat()};
  const int rows = step.rows().count;
  const int width = head_width_of(shape_.head_size);
  if (!step.single_tokens()) {
    gpu_.launch({.kernel = {.kind = KernelKind::kStore, .head_width = width},
                 .blocks = {ceil_div(call.heads + 2 * call.kv_heads, kStoreWarps), rows, 1},
                 .threads = kStoreWarps * kWarp},
                call);
  }
  if (step.tiles().empty())
    return gpu_.launch(plan_split_attention(gpu_.properties(), shape_, rows), call);
  gpu_.launch({.kernel = {.kind = KernelKind::kTiled, .head_width = width},
               .blocks = {call.kv_heads, static_cast<int>(step.tiles().size()), 1},
               .threads = kTiledWarps * kWarp,
               .shared_bytes = tiled_shared_bytes(width)},
              call);
}

}  // namespace tokenmill::cuda
