// Weights of any form times float activations. For each output, input by input:
//   sum += input * (the weight as a float)

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/float_tile.h"
#include "backends/cpu/kernels/packed_block.h"

namespace tokenmill::cpu::TOKENMILL_ISA {
namespace {

// Inputs expanded to fp32 at a time: 16 KB, which stays in L1 while the tokens stream past.
constexpr size_t kSliceInputs = 16 * 1024 / (kPanelOutputs * sizeof(float));

// A reader gives a block's weights for one input and one vector of outputs.
template <class T>
class FloatReader {
 public:
  TOKENMILL_INLINE FloatReader(const std::byte* bytes, const PanelFormat&) : bytes_(bytes) {
    prefetch(bytes + kPrefetchBytes, kBlock * kPanelOutputs * sizeof(T));
  }

  TOKENMILL_INLINE Floats operator()(size_t input, size_t vector) const {
    return load_floats<T>(bytes_ + (input * kPanelOutputs + vector * kLanes) * sizeof(T));
  }

 private:
  const std::byte* bytes_;
};

template <int Bits>
class QuantisedReader {
 public:
  TOKENMILL_INLINE QuantisedReader(const std::byte* bytes, const PanelFormat& format)
      : block_{bytes, format} {
    block_.prefetch_ahead();
    TOKENMILL_UNROLL
    for (size_t vector = 0; vector < kPanelVectors; ++vector) {
      scales_[vector] = block_.scales(vector);
      zero_points_[vector] = block_.zero_points(vector) + (1 << (Bits - 1));
    }
  }

  TOKENMILL_INLINE Floats operator()(size_t input, size_t vector) const {
    const auto codes = Ints(Words(block_.codes(input / 4, vector)) >> (input % 4 * 8) & 0xFF);
    return to_floats(codes - zero_points_[vector]) * scales_[vector];
  }

 private:
  PackedBlock<Bits> block_;
  Floats scales_[kPanelVectors];
  Ints zero_points_[kPanelVectors];
};

// Calls visit(input, column) for each input of some blocks, where column(v) gives its weights.
template <class Reader, class Visit>
TOKENMILL_INLINE void for_each_input(const std::byte* bytes, const PanelFormat& format,
                                     size_t blocks, const Visit& visit) {
  for (size_t block = 0; block < blocks; ++block, bytes += format.block_bytes) {
    const Reader reader(bytes, format);
    TOKENMILL_UNROLL
    for (size_t input = 0; input < kBlock; ++input) {
      visit(block * kBlock + input, [&](size_t vector) { return reader(input, vector); });
    }
  }
}

using Slice = Floats[kSliceInputs][kPanelVectors];

template <size_t Tokens>
[[gnu::noinline]] void multiply_tile(const Slice& slice, size_t count, const float* inputs,
                                     size_t inputs_stride, float* sums, size_t sums_stride) {
  const float* rows[Tokens];
  TOKENMILL_UNROLL
  for (size_t token = 0; token < Tokens; ++token) rows[token] = inputs + token * inputs_stride;
  FloatTile<Tokens, kPanelVectors> tile;
  tile.read(sums, sums_stride);
  for (size_t input = 0; input < count; ++input) {
    tile.add(rows, input, [&](size_t vector) { return slice[input][vector]; });
  }
  tile.write(sums, sums_stride);
}

template <class Reader>
[[gnu::flatten]] void multiply_panel(const Product<float>& product, size_t panel) {
  const PanelFormat& format = product.format;
  const std::byte* weights = product.weights + panel * product.blocks * format.block_bytes;
  const size_t width = product.blocks * kBlock;
  const size_t stride = product.panels * kPanelOutputs;
  float* const sums = product.sums + panel * kPanelOutputs;

  if (product.tokens == 1) {
    FloatTile<1, kPanelVectors> tile;
    const float* const row = product.inputs;
    for_each_input<Reader>(weights, format, product.blocks, [&](size_t input, const auto& column) {
      tile.add(&row, input, column);
    });
    return tile.write(sums, stride);
  }
  Slice slice;
  for (size_t first = 0; first < width; first += kSliceInputs) {
    const size_t count = least(kSliceInputs, width - first);
    for_each_input<Reader>(weights + first / kBlock * format.block_bytes, format, count / kBlock,
                           [&](size_t input, const auto& column) {
                             slice[input][0] = column(0);
                             slice[input][1] = column(1);
                           });
    for (size_t token = 0; token < product.tokens; token += kTileTokens) {
      with_constant<kTileTokens>(product.tokens - token, [&](auto tokens) {
        multiply_tile<tokens>(slice, count, product.inputs + token * width + first, width,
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
