// Weights of any form times float activations. For each output, input by input:
//   sum += input * (the weight as a float)

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/float_tile.h"
#include "backends/cpu/kernels/packed_block.h"

namespace tokenmill::cpu::TOKENMILL_ISA {
namespace {

// Inputs expanded to fp32 at a time: 16 KB, which stays in L1 while the tokens stream past.
constexpr size_t kExpandedInputs = 16 * 1024 / (kPanelOutputs * sizeof(float));

// A reader calls visit(input, column) for each input of its next block, where column(v) gives the
// weights of the panel's vth vector of outputs.
template <class T>
class FloatReader {
 public:
  TOKENMILL_INLINE FloatReader(const Product<float>& product, size_t panel)
      : block_(product, panel, 0) {}

  template <class Visit>
  TOKENMILL_INLINE void read_block(const Visit& visit) {
    TOKENMILL_UNROLL
    for (size_t input = 0; input < kBlock; ++input) {
      visit(input, [&](size_t vector) {
        return load_floats<T>(block_.slice(input) + vector * kLanes * sizeof(T));
      });
    }
    block_.advance();
  }

 private:
  BlockWalker<kBlock, kPanelOutputs * sizeof(T)> block_;
};

template <int Bits>
class QuantisedReader {
 public:
  TOKENMILL_INLINE QuantisedReader(const Product<float>& product, size_t panel)
      : block_(product, panel, 0), has_zero_points_(product.format.has_zero_points) {}

  template <class Visit>
  TOKENMILL_INLINE void read_block(const Visit& visit) {
    const Floats scales[] = {block_.scales(0), block_.scales(1)};
    const Ints zero_points[] = {zero_points_of(0), zero_points_of(1)};
    TOKENMILL_UNROLL
    for (size_t input = 0; input < kBlock; ++input) {
      visit(input, [&](size_t vector) {
        const auto codes = Ints(Words(block_.codes(input / 4, vector)) >> (input % 4 * 8) & 0xFF);
        return to_floats(codes - zero_points[vector]) * scales[vector];
      });
    }
    block_.advance();
  }

 private:
  TOKENMILL_INLINE Ints zero_points_of(size_t vector) const {
    return (has_zero_points_ ? block_.zero_points(vector) : Ints{}) + (1 << (Bits - 1));
  }

  PackedBlock<Bits> block_;
  bool has_zero_points_;
};

using Expanded = Floats[kExpandedInputs][kPanelVectors];

template <size_t Tokens>
[[gnu::noinline]] void multiply_tile(const Expanded& expanded, size_t count, const float* inputs,
                                     size_t inputs_stride, float* sums, size_t sums_stride) {
  const float* rows[Tokens];
  TOKENMILL_UNROLL
  for (size_t token = 0; token < Tokens; ++token) rows[token] = inputs + token * inputs_stride;
  FloatTile<Tokens, kPanelVectors> tile;
  tile.read(sums, sums_stride);
  for (size_t input = 0; input < count; ++input) {
    tile.add(rows, input, [&](size_t vector) { return expanded[input][vector]; });
  }
  tile.write(sums, sums_stride);
}

template <class Reader>
[[gnu::flatten]] void multiply_panel(const Product<float>& product, size_t panel) {
  Reader reader(product, panel);
  const size_t width = product.blocks * kBlock;
  const size_t stride = product.panels * kPanelOutputs;
  float* const sums = product.sums + panel * kPanelOutputs;

  if (product.tokens == 1) {
    FloatTile<1, kPanelVectors> tile;
    for (const float* row = product.inputs; row < product.inputs + width; row += kBlock) {
      reader.read_block([&](size_t input, const auto& column) { tile.add(&row, input, column); });
    }
    return tile.write(sums, stride);
  }
  Expanded expanded;
  for (size_t first = 0; first < width; first += kExpandedInputs) {
    const size_t count = least(kExpandedInputs, width - first);
    for (size_t start = 0; start < count; start += kBlock) {
      reader.read_block([&](size_t input, const auto& column) {
        expanded[start + input][0] = column(0);
        expanded[start + input][1] = column(1);
      });
    }
    for (size_t token = 0; token < product.tokens; token += kTileTokens) {
      with_constant<kTileTokens>(product.tokens - token, [&](auto tokens) {
        multiply_tile<tokens>(expanded, count, product.inputs + token * width + first, width,
                              sums + token * stride, stride);
      });
    }
  }
}

auto panel_kernel(const PanelFormat& format) -> void (*)(const Product<float>&, size_t) {
  if (format.bits == 4) return multiply_panel<QuantisedReader<4>>;
  if (format.bits == 8) return multiply_panel<QuantisedReader<8>>;
  if (format.type == FloatType::kFloat16) return multiply_panel<FloatReader<Float16>>;
  if (format.type == FloatType::kBFloat16) return multiply_panel<FloatReader<BFloat16>>;
  return multiply_panel<FloatReader<float>>;
}

}  // namespace

void multiply_floats(const Product<float>& product) {
  std::memset(product.sums, 0, product.tokens * product.panels * kPanelOutputs * sizeof(float));
  const auto kernel = panel_kernel(product.format);
  for (size_t panel = 0; panel < product.panels; ++panel) kernel(product, panel);
}

}  // namespace tokenmill::cpu::TOKENMILL_ISA
