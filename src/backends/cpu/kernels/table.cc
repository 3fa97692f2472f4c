#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/simd.h"

namespace tokenmill::cpu::TOKENMILL_ISA {

extern const Kernels kKernels = {
    .name = kName,
    .panel_outputs = kPanelOutputs,
    .tile_tokens = kTileTokens,
    .multiplies_pairs = kMultipliesPairs,
    .multiply_int8 = multiply_int8,
    .multiply_floats = multiply_floats,
    .add_ribbon = add_ribbon,
    .attend = attend,
    .merge = merge,
    .quantise = quantise,
    .normalise = normalise,
    .activate = activate,
    .scale_and_cap = scale_and_cap,
    .to_float16 = to_float16,
    .to_int16 = to_int16,
};

}  // namespace tokenmill::cpu::TOKENMILL_ISA
