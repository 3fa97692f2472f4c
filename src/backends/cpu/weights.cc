#include "backends/cpu/weights.h"

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// Each projection starts on a cache line.
size_t aligned_bytes(const PackedLinear& linear) { return round_up(linear.bytes(), 64); }

template <class TypeOf>
size_t total_bytes(const Transformer& model, const Options& options, TypeOf type_of) {
  const auto bytes = [&](const Linear& linear, StripOrder order = StripOrder::kPlain) {
    const Matrix& matrix = *linear.weight;
    return aligned_bytes(lay_out(matrix, order, type_of(matrix), options.kernels->panel_outputs));
  };
  size_t total = bytes(model.head);
  for (const Layer& layer : model.layers) {
    total += bytes(layer.qkv) + bytes(layer.attention_output) +
             bytes(layer.gate_up, StripOrder::kGated) + bytes(layer.down);
  }
  return total;
}

Norm padded(Norm norm) {
  norm.weight.resize(round_up(norm.weight.size(), kBlock));
  return norm;
}

}  // namespace

Weights::Weights(const Transformer& model, const Options& options)
    // Narrowed scales leave the end untouched, and that costs nothing.
    : memory(total_bytes(model, options, [](const Matrix& matrix) { return matrix.form().type; }),
             VirtualMemory::Pages::kHuge),
      final_norm(padded(model.final_norm)) {
  std::byte* next = memory.data();
  const auto packed = [&](const Linear& source, StripOrder order = StripOrder::kPlain) {
    Team team(options.threads);  // a turn for each, so that other models run while this one loads
    PackedLinear linear = pack(source, order, options.kernels->panel_outputs, next, team);
    linear.int8_activations = options.int8_activations(source.weight->form());
    next += aligned_bytes(linear);
    return linear;
  };
  // The largest goes first, so that its source is gone before memory fills.
  head = packed(model.head);
  for (const Layer& layer : model.layers) {
    layers.push_back({padded(layer.attention_norm), packed(layer.qkv),
                      packed(layer.attention_output), padded(*layer.feed_forward_norm),
                      packed(layer.gate_up, StripOrder::kGated), packed(layer.down)});
  }
}

size_t packed_bytes(const Transformer& model, const Options& options) {
  return total_bytes(model, options, [](const Matrix& matrix) {
    const FloatType type = stored_type(matrix);
    matrix.release(0, matrix.rows());
    return type;
  });
}

}  // namespace tokenmill::cpu
