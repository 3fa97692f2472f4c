#include "backends/cuda/weights.h"

#include "base/arithmetic.h"

namespace tokenmill::cuda {
namespace {

Packing packing_of(const Linear& linear, LinearRole role, const Shape& shape) {
  return cuda::packing_of(*linear.weight, role == LinearRole::kGateUp && shape.gated);
}

// Its values, whatever form they are stored in.
MatrixPtr as_floats(const Matrix& matrix) {
  std::vector<float> values(matrix.rows() * matrix.columns());
  matrix.read_floats(0, matrix.rows(), values.data());
  return matrix_of(std::move(values), matrix.rows(), matrix.columns());
}

}  // namespace

Weights::Weights(const Gpu& gpu, const Transformer& model) : gpu_(gpu) {
  using enum LinearRole;
  const auto packed = [&](const Linear& linear, LinearRole role) {
    return PackedLinear{pack(gpu, *linear.weight, packing_of(linear, role, model.shape)),
                        hold(linear.bias), size_of(role, model.shape), layers.size(), role};
  };
  final_norm = hold(model.final_norm);
  head = packed(model.head, kHead);
  for (const Layer& layer : model.layers) {
    layers.push_back(
        {.attention_norm = hold(layer.attention_norm),
         .qkv = packed(layer.qkv, kQkv),
         .attention = {layers.size(), hold(layer.query_norm), hold(layer.key_norm), layer.rotary,
                       layer.window},
         .attention_output = {packed(layer.attention_output, kAttentionOutput),
                              hold(layer.attention_output_norm)},
         .feed_forward = {.norm = hold(layer.feed_forward_norm.value_or(layer.attention_norm)),
                          .gate_up = packed(layer.gate_up, kGateUp),
                          .down = {packed(layer.down, kDown), hold(layer.feed_forward_output_norm)},
                          .beside_attention = !layer.feed_forward_norm}});
  }
  fixed_updates = pack_adapter(model.low_ranks);
  fallbacks = pack_adapter(fallback_updates(model));
}

const float* Weights::hold(std::vector<float> values) {
  if (values.empty()) return nullptr;
  values.resize(round_up(values.size(), kRowPadding));
  const Buffer& buffer = vectors_.emplace_back(gpu_.allocate(values.size() * sizeof(float)));
  gpu_.upload(buffer.data(), std::as_bytes(std::span(values)));
  return buffer.data<float>();
}

NormView Weights::hold(const std::optional<Norm>& norm) {
  if (!norm) return {};
  return {hold(norm->weight), hold(norm->bias), norm->epsilon, norm->centred,
          static_cast<int>(norm->weight.size())};
}

const PackedLinear& Weights::linear_at(const Site& site) const {
  const PackedLayer& layer = layers[site.layer];
  const PackedLinear* by_role[] = {&layer.qkv, &layer.attention_output.linear,
                                   &layer.feed_forward.gate_up, &layer.feed_forward.down.linear,
                                   &head};
  return *by_role[static_cast<size_t>(site.role)];
}

PackedAdapter Weights::pack_adapter(std::span<const LowRank> updates) const {
  PackedAdapter adapter;
  for (const auto& [site, a, b] : updates) {
    PackedUpdate update = {site, {}, {}};
    if (a->rows() > 0) {
      const bool bfloat = linear_at(site).matrix.layout.bfloat();
      update.a = pack(gpu_, *as_floats(*a),
                      {.bfloat = bfloat, .row_multiple = chunk_inputs(Codes::kFloat16)});
      update.b = pack(gpu_, *as_floats(*b), {.bfloat = bfloat});
    }
    adapter.add(std::move(update));
  }
  return adapter;
}

std::vector<MatrixLayout> layouts_of(const Transformer& model) {
  using enum LinearRole;
  std::vector<MatrixLayout> layouts;
  const auto add = [&](const Linear& linear, LinearRole role) {
    layouts.push_back(lay_out(*linear.weight, packing_of(linear, role, model.shape)));
  };
  for (const Layer& layer : model.layers) {
    add(layer.qkv, kQkv);
    add(layer.attention_output, kAttentionOutput);
    add(layer.gate_up, kGateUp);
    add(layer.down, kDown);
  }
  add(model.head, kHead);
  return layouts;
}

}  // namespace tokenmill::cuda
