#include "backends/cpu/weights.h"

#include "backends/cpu/packer.h"

namespace tokenmill::cpu {
namespace {

std::vector<Projection> all_projections(const Transformer& model) {
  std::vector<Projection> all = projections_of(model.layers, model.shape);
  all.push_back({model.head.weight.get()});
  return all;
}

}  // namespace

Weights::Weights(const Transformer& model, const Options& options)
    : final_norm(padded(model.final_norm)) {
  Packer packer(all_projections(model), options, memory);
  // The largest goes first, so that its source is gone before memory fills.
  head = packer.pack(model.head);
  for (const Layer& layer : model.layers) {
    layers.push_back(packer.pack(layer, layers.size(), model.shape));
  }
  own_updates = {pack_adapter(model.low_ranks), pack_adapter(fallback_updates(model))};
}

PackedAdapter Weights::pack_adapter(std::span<const LowRank> updates) const {
  const auto find_target = [this](const Site& site) -> const PackedLinear& {
    const PackedLayer& layer = layers[site.layer];
    switch (site.role) {
      case LinearRole::kQkv:
        return layer.qkv;
      case LinearRole::kAttentionOutput:
        return layer.attention_output.linear;
      case LinearRole::kGateUp:
        return layer.feed_forward.gate_up;
      case LinearRole::kDown:
        return layer.feed_forward.down.linear;
      case LinearRole::kHead:
        break;
    }
    return head;
  };
  return {updates, find_target};
}

size_t packed_bytes(const Transformer& model, const Options& options) {
  return packed_bytes(all_projections(model), options);
}

}  // namespace tokenmill::cpu
