#include "backends/cpu/weights.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// Each projection starts on a cache line.
size_t aligned_bytes(const PackedLinear& linear) { return round_up(linear.bytes(), 64); }

StripOrder order_of(LinearRole role, const Shape& shape) {
  return role == LinearRole::kGateUp && shape.gated ? StripOrder::kGated : StripOrder::kPlain;
}

template <class TypeOf>
size_t total_bytes(const Transformer& model, const Options& options, TypeOf type_of) {
  const auto bytes = [&](const Linear& linear, StripOrder order = StripOrder::kPlain) {
    const Matrix& matrix = *linear.weight;
    return aligned_bytes(lay_out(matrix, order, type_of(matrix), options.kernels->panel_outputs));
  };
  size_t total = bytes(model.head);
  for (const Layer& layer : model.layers) {
    total += bytes(layer.qkv) + bytes(layer.attention_output) +
             bytes(layer.gate_up, order_of(LinearRole::kGateUp, model.shape)) + bytes(layer.down);
  }
  return total;
}

// Workers that write to a new huge page at once would each clear one, and all but one in vain. So
// each first touches pages of its own, a little ahead of the packing.
class PageToucher {
 public:
  // Nothing past `least_bytes` is touched until it is needed.
  PageToucher(std::byte* memory, size_t least_bytes) : memory_(memory), least_bytes_(least_bytes) {}

  // Nothing from `start` on has been written.
  void touch(size_t start, size_t end, Team& team) {
    touched_ = std::max(touched_, ceil_div(start, kHugePage));
    if (end <= touched_ * kHugePage) return;
    const size_t pages = touched_ + round_up(ceil_div(end, kHugePage) - touched_, team.size());
    const size_t last = std::min(pages, ceil_div(std::max(end, least_bytes_), kHugePage));
    team.for_each(last - touched_,
                  [&](size_t page, size_t) { memory_[(touched_ + page) * kHugePage] = {}; });
    touched_ = last;
  }

 private:
  static constexpr size_t kHugePage = size_t{2} << 20;

  std::byte* memory_;
  size_t least_bytes_;
  size_t touched_ = 0;  // pages
};

Norm padded(Norm norm) {
  norm.weight.resize(round_up(norm.weight.size(), kBlock));
  norm.bias.resize(round_up(norm.bias.size(), kBlock));
  return norm;
}

std::optional<Norm> padded(const std::optional<Norm>& norm) {
  return norm ? std::optional(padded(*norm)) : std::nullopt;
}

}  // namespace

Weights::Weights(const Transformer& model, const Options& options)
    // Narrowed values leave the end untouched, and that costs nothing.
    : memory(total_bytes(model, options, [](const Matrix& matrix) { return matrix.form().type; }),
             VirtualMemory::Pages::kHuge),
      final_norm(padded(model.final_norm)) {
  std::byte* next = memory.data();
  const auto least_type_of = [](const Matrix& matrix) { return least_type(matrix.form()); };
  PageToucher pages(next, total_bytes(model, options, least_type_of));
  const auto packed = [&](const Linear& source, LinearRole role) {
    Team team(options.threads);  // a turn for each, so that other models run while this one loads
    const StripOrder order = order_of(role, model.shape);
    const size_t outputs = options.kernels->panel_outputs;
    const Matrix& matrix = *source.weight;
    const size_t start = next - memory.data();
    pages.touch(start, start + lay_out(matrix, order, least_type_of(matrix), outputs).bytes(),
                team);
    PackedLinear linear = pack(source, order, outputs, next, team);
    linear.int8_activations = options.int8_activations(source.weight->form());
    linear.layer = layers.size();
    linear.role = role;
    next += aligned_bytes(linear);
    return linear;
  };
  // The largest goes first, so that its source is gone before memory fills.
  head = packed(model.head, LinearRole::kHead);
  for (const Layer& layer : model.layers) {
    layers.push_back(
        {.attention_norm = padded(layer.attention_norm),
         .qkv = packed(layer.qkv, LinearRole::kQkv),
         .attention = {layers.size(), padded(layer.query_norm), padded(layer.key_norm),
                       layer.rotary, layer.window},
         .attention_output = {packed(layer.attention_output, LinearRole::kAttentionOutput),
                              padded(layer.attention_output_norm)},
         .feed_forward = {.norm = padded(layer.feed_forward_norm.value_or(layer.attention_norm)),
                          .gate_up = packed(layer.gate_up, LinearRole::kGateUp),
                          .down = {packed(layer.down, LinearRole::kDown),
                                   padded(layer.feed_forward_output_norm)},
                          .beside_attention = !layer.feed_forward_norm}});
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
  return total_bytes(model, options, [&](const Matrix& matrix) {
    Team team(options.threads);
    const FloatType type = stored_type(matrix, team);
    matrix.release(0, matrix.rows());
    return type;
  });
}

}  // namespace tokenmill::cpu
