#include "backends/cpu/packer.h"

#include <algorithm>
#include <optional>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

// Each projection starts on a cache line.
size_t aligned_bytes(const PackedLinear& linear) { return round_up(linear.bytes(), kCacheLine); }

StripOrder order_of(LinearRole role, const Shape& shape) {
  return role == LinearRole::kGateUp && shape.gated ? StripOrder::kGated : StripOrder::kPlain;
}

template <class TypeOf>
size_t total_bytes(std::span<const Projection> all, const Options& options, TypeOf type_of) {
  size_t total = 0;
  for (const auto& [matrix, order] : all) {
    total +=
        aligned_bytes(lay_out(*matrix, order, type_of(*matrix), options.kernels->panel_outputs));
  }
  return total;
}

FloatType least_type_of(const Matrix& matrix) { return least_type(matrix.form()); }

std::optional<Norm> padded_if_any(const std::optional<Norm>& norm) {
  return norm ? std::optional(padded(*norm)) : std::nullopt;
}

}  // namespace

std::vector<Projection> projections_of(std::span<const Layer> layers, const Shape& shape) {
  std::vector<Projection> all;
  for (const Layer& layer : layers) {
    all.push_back({layer.qkv.weight.get()});
    all.push_back({layer.attention_output.weight.get()});
    all.push_back({layer.gate_up.weight.get(), order_of(LinearRole::kGateUp, shape)});
    all.push_back({layer.down.weight.get()});
    if (const auto& cross = layer.cross_attention) {
      all.insert(all.end(), {{cross->query.weight.get()}, {cross->output.weight.get()}});
    }
  }
  return all;
}

size_t packed_bytes(std::span<const Projection> all, const Options& options) {
  return total_bytes(all, options, [&](const Matrix& matrix) {
    Team team(options.threads);
    const FloatType type = stored_type(matrix, team);
    matrix.release(0, matrix.rows());
    return type;
  });
}

Norm padded(Norm norm) {
  norm.weight.resize(round_up(norm.weight.size(), kBlock));
  norm.bias.resize(round_up(norm.bias.size(), kBlock));
  return norm;
}

Packer::Packer(std::span<const Projection> all, const Options& options, VirtualMemory& memory)
    : options_(options), least_bytes_(total_bytes(all, options, least_type_of)) {
  // Narrowed values leave the end untouched, and that costs nothing.
  const auto declared_type_of = [](const Matrix& matrix) { return matrix.form().type; };
  memory = VirtualMemory(total_bytes(all, options, declared_type_of), VirtualMemory::Pages::kHuge);
  memory_ = memory.data();
}

// Workers that write to a new huge page at once would each clear one, and all but one in vain. So
// each first touches pages of its own, a little ahead of the packing.
void Packer::touch_pages(size_t end, Team& team) {
  const size_t first = std::max(touched_pages_, ceil_div(used_bytes_, kHugePage));
  if (end <= first * kHugePage) return;
  const size_t pages = first + round_up(ceil_div(end, kHugePage) - first, team.size());
  touched_pages_ = std::min(pages, ceil_div(std::max(end, least_bytes_), kHugePage));
  team.for_each(touched_pages_ - first,
                [&](size_t page, size_t) { memory_[(first + page) * kHugePage] = {}; });
}

PackedLinear Packer::pack(const Linear& source, StripOrder order) {
  Team team(options_.threads);
  const size_t outputs = options_.kernels->panel_outputs;
  const Matrix& matrix = *source.weight;
  touch_pages(used_bytes_ + lay_out(matrix, order, least_type_of(matrix), outputs).bytes(), team);
  PackedLinear linear = cpu::pack(source, order, outputs, memory_ + used_bytes_, team);
  linear.int8_activations = options_.int8_activations(matrix.form());
  used_bytes_ += aligned_bytes(linear);
  return linear;
}

PackedLayer Packer::pack(const Layer& layer, size_t index, const Shape& shape) {
  const auto packed = [&](const Linear& source, LinearRole role) {
    PackedLinear linear = pack(source, order_of(role, shape));
    linear.layer = index;
    linear.role = role;
    return linear;
  };
  const auto packed_cross = [&](const CrossAttention& source) {
    PackedCrossAttention cross{padded(source.norm), pack(source.query), {pack(source.output), {}}};
    cross.query.layer = cross.output.linear.layer = SIZE_MAX;  // no adapter has a site there
    return cross;
  };
  return {.attention_norm = padded(layer.attention_norm),
          .qkv = packed(layer.qkv, LinearRole::kQkv),
          .attention = {index, padded_if_any(layer.query_norm), padded_if_any(layer.key_norm),
                        layer.rotary, layer.window},
          .attention_output = {packed(layer.attention_output, LinearRole::kAttentionOutput),
                               padded_if_any(layer.attention_output_norm)},
          .feed_forward = {.norm = padded(layer.feed_forward_norm.value_or(layer.attention_norm)),
                           .gate_up = packed(layer.gate_up, LinearRole::kGateUp),
                           .down = {packed(layer.down, LinearRole::kDown),
                                    padded_if_any(layer.feed_forward_output_norm)},
                           .beside_attention = !layer.feed_forward_norm},
          .cross_attention = layer.cross_attention
                                 ? std::optional(packed_cross(*layer.cross_attention))
                                 : std::nullopt};
}

}  // namespace tokenmill::cpu
