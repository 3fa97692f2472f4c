#include "model/transformer.h"

#include <algorithm>
#include <utility>

namespace tokenmill {

Linear stack(const std::vector<Linear>& parts) {
  const bool biased = std::ranges::any_of(parts, [](auto& part) { return !part.bias.empty(); });
  std::vector<MatrixPtr> weights;
  std::vector<float> bias;
  for (const Linear& part : parts) {
    weights.push_back(part.weight);
    bias.insert(bias.end(), part.bias.begin(), part.bias.end());
    if (biased && part.bias.empty()) bias.resize(bias.size() + part.weight->rows());
  }
  return {stack_rows(std::move(weights)), std::move(bias)};
}

LinearSize size_of(LinearRole role, const Shape& shape) {
  const size_t hidden = shape.hidden_size;
  switch (role) {
    case LinearRole::kQkv:
      return {(shape.heads + 2 * shape.kv_heads) * shape.head_size, hidden};
    case LinearRole::kAttentionOutput:
      return {hidden, shape.heads * shape.head_size};
    case LinearRole::kGateUp:
      return {(shape.gated ? 2 : 1) * shape.feed_forward_size, hidden};
    case LinearRole::kDown:
      return {hidden, shape.feed_forward_size};
    case LinearRole::kHead:
      break;
  }
  return {shape.vocab_size, hidden};
}

size_t max_positions(const Transformer& model) {
  size_t positions = model.positions ? model.positions->rows() : SIZE_MAX;
  for (const Rotary& rotary : model.rotaries) {
    positions = std::min(positions, rotary.long_tables.value_or(rotary.tables).cos->rows());
  }
  return positions;
}

bool has_cross_attention(const Transformer& model) {
  return std::ranges::any_of(model.layers,
                             [](const Layer& layer) { return layer.cross_attention.has_value(); });
}

}  // namespace tokenmill
