// Weights of any form times float activations. For each output, input by input:
//   sum += input * (the weight as a float)

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/float_tile.h"
#include "backends/cpu/kernels/packed_block.h"

namespace tokenmill::cpu::TOKENMILL_ISA {
namespace {

// Inputs expanded to fp32 at a time: 16 KB, which stays in L1 while the tokens stream past.
constexpr size_t kExpandedInputs = 16 * 1024 / (kPanelOutputs * sizeof(float));

// The smallest group of inputs that share a scale.
constexpr size_t kHalfBlock = kBlock / 2;

// A reader gives the weights of one block of a panel, a vector of outputs at a time. `start_half`
// comes before the inputs of each half.
template <class T>
class FloatReader {
 public:
  TOKENMILL_INLINE FloatReader(const Product<float>& product, size_t panel)
      : block_(product, panel, 0) {}

  TOKENMILL_INLINE void start_half(size_t /*input*/) {}
  TOKENMILL_INLINE Floats weights(size_t input, size_t vector) const {
    return load_floats<T>(block_.slice(input) + vector * kLanes * sizeof(T));
  }
  TOKENMILL_INLINE void advance() { block_.advance(); }

 private:
  BlockWalker<kBlock, kPanelOutputs * sizeof(T)> block_;
};

template <int Bits>
class QuantisedReader {
 public:
  TOKENMILL_INLINE QuantisedReader(const Product<float>& product, size_t panel)
      : block_(product, panel, 0), has_zero_points_(product.format.has_zero_points) {}

  TOKENMILL_INLINE void start_half(size_t input) {
    TOKENMILL_UNROLL
    for (size_t vector = 0; vector < kPanelVectors; ++vector) {
      const Ints distances = has_zero_points_ ? block_.zero_points(vector, input) : Ints{};
      scales_[vector] = block_.scales(vector, input);
      offsets_[vector] = to_floats(-(1 << (Bits - 1)) - distances) * scales_[vector];
    }
  }
  TOKENMILL_INLINE Floats weights(size_t input, size_t vector) const {
    return multiply_add(to_floats(block_.code(input, vector)), scales_[vector], offsets_[vector]);
  }
  TOKENMILL_INLINE void advance() { block_.advance(); }

 private:
  PackedBlock<Bits> block_;
  bool has_zero_points_;
  Floats scales_[kPanelVectors] = {};
  Floats offsets_[kPanelVectors] = {};  // the weight of code 0
};

// Calls visit(input) for each input of the readers' block, and moves them to the next.
template <class Visit, class... Readers>
TOKENMILL_INLINE void read_block(const Visit& visit, Readers&... readers) {
  TOKENMILL_UNROLL
  for (size_t input = 0; input < kBlock; ++input) {
    if (input % kHalfBlock == 0) (readers.start_half(input), ...);
    visit(input);
  }
  (readers.advance(), ...);
}

// With one token each sum waits for its last multiply-add, so two panels go at once: on narrow
// vectors, one panel's two sums would leave the units idle half of the time.
template <class... Readers>
[[gnu::noinline, gnu::flatten]] void multiply_one_token(const Product<float>& product, float* out,
                                                        Readers... readers) {
  Floats sums[sizeof...(readers) * kPanelVectors] = {};
  const float* const end = product.inputs + product.blocks * kBlock;
  for (const float* row = product.inputs; row < end; row += kBlock) {
    const auto add_input = [&](size_t input) {
      const Floats factor = splat(row[input]);
      Floats* sum = sums;
      const auto add_panel = [&](const auto& reader) {
        sum[0] = multiply_add(factor, reader.weights(input, 0), sum[0]);
        sum[1] = multiply_add(factor, reader.weights(input, 1), sum[1]);
        sum += kPanelVectors;
      };
      (add_panel(readers), ...);
    };
    read_block(add_input, readers...);
  }
  std::memcpy(out, sums, sizeof sums);
}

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

  Expanded expanded;
  for (size_t first = 0; first < width; first += kExpandedInputs) {
    const size_t count = least(kExpandedInputs, width - first);
    for (size_t start = 0; start < count; start += kBlock) {
      const auto expand = [&](size_t input) {
        expanded[start + input][0] = reader.weights(input, 0);
        expanded[start + input][1] = reader.weights(input, 1);
      };
      read_block(expand, reader);
    }
    for (size_t token = 0; token < product.tokens; token += kTileTokens) {
      with_constant<kTileTokens>(product.tokens - token, [&](auto tokens) {
        multiply_tile<tokens>(expanded, count, product.inputs + token * width + first, width,
                              sums + token * stride, stride);
      });
    }
  }
}

template <class Reader>
void multiply(const Product<float>& product) {
  if (product.tokens > 1) {
    std::memset(product.sums, 0, product.tokens * product.panels * kPanelOutputs * sizeof(float));
    for (size_t panel = 0; panel < product.panels; ++panel) multiply_panel<Reader>(product, panel);
    return;
  }
  constexpr size_t kPanels = kPanelOutputs < kBlock ? 2 : 1;
  for (size_t panel = 0; panel < product.panels; panel += kPanels) {
    float* sums = product.sums + panel * kPanelOutputs;
    if constexpr (kPanels == 1) {
      multiply_one_token(product, sums, Reader(product, panel));
    } else {
      multiply_one_token(product, sums, Reader(product, panel), Reader(product, panel + 1));
    }
  }
}

// A ribbon is one stream, so it is asked for further ahead than each of a panel's.
constexpr size_t kRibbonPrefetchBytes = 2 * kPrefetchBytes;

template <size_t Tokens, class T>
[[gnu::noinline, gnu::flatten]] void add_ribbon_tile(const RibbonProduct& product,
                                                     size_t first_token) {
  const float* rows[Tokens];
  TOKENMILL_UNROLL
  for (size_t token = 0; token < Tokens; ++token) {
    rows[token] = product.inputs + (first_token + token) * product.inputs_stride;
  }
  constexpr size_t kVectors = kRibbon / kLanes;
  FloatTile<Tokens, kVectors> tile;
  const T* weights = reinterpret_cast<const T*>(product.weights + kRibbon * sizeof(float));
  const auto add_input = [&](size_t input) {
    tile.add(rows, input, [&](size_t vector) {
      const T* values = weights + input * kRibbon + vector * kLanes;
      return sizeof(T) == 1 ? to_floats(load_int8(values)) : load<Floats>(values);
    });
  };
  // A line of the cache at a time, since for one token the loop's own steps would cost as much.
  constexpr size_t kLineInputs = 64 / (kRibbon * sizeof(T));
  size_t input = 0;
  if constexpr (Tokens == 1) {
    __builtin_prefetch(product.weights + kRibbonPrefetchBytes);
    for (; input + kLineInputs <= product.width; input += kLineInputs) {
      __builtin_prefetch(weights + (input + kRibbonPrefetchBytes / 64 * kLineInputs) * kRibbon);
      TOKENMILL_UNROLL
      for (size_t i = 0; i < kLineInputs; ++i) add_input(input + i);
    }
  }
  for (; input < product.width; ++input) add_input(input);
  TOKENMILL_UNROLL
  for (size_t i = 0; i < Tokens * kVectors; ++i) {
    const size_t output = i % kVectors * kLanes;
    float* sum = product.sums + (first_token + i / kVectors) * product.sums_stride + output;
    const auto scales = load<Floats>(product.weights + output * sizeof(float));
    store(sum, multiply_add(tile.sums[i / kVectors][i % kVectors], scales, load<Floats>(sum)));
  }
}

}  // namespace

void multiply_floats(const Product<float>& product) {
  const PanelFormat& format = product.format;
  if (format.bits == 4) return multiply<QuantisedReader<4>>(product);
  if (format.bits == 8) return multiply<QuantisedReader<8>>(product);
  if (format.type == FloatType::kFloat16) return multiply<FloatReader<Float16>>(product);
  if (format.type == FloatType::kBFloat16) return multiply<FloatReader<BFloat16>>(product);
  multiply<FloatReader<float>>(product);
}

void add_ribbon(const RibbonProduct& product) {
  // On narrow vectors a ribbon is wider than a panel, which leaves registers for fewer tokens.
  constexpr size_t kTokens = least(kTileTokens, kTileTokens * kPanelOutputs / kRibbon);
  for (size_t token = 0; token < product.tokens; token += kTokens) {
    with_constant<kTokens>(product.tokens - token, [&](auto tokens) {
      product.int8 ? add_ribbon_tile<tokens, int8_t>(product, token)
                   : add_ribbon_tile<tokens, float>(product, token);
    });
  }
}

}  // namespace tokenmill::cpu::TOKENMILL_ISA
