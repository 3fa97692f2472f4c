#pragma once

#include <cstddef>
#include <string_view>

#include "backends/cpu/kernels.h"
#include "model/settings.h"
#include "model/transformer.h"

namespace tokenmill::cpu {

// Tokens in a step. Each step reads all the weights, so this many make that a few percent of the
// arithmetic, while a projection's input still fits in L2 and a cancelled prefill ends promptly.
inline constexpr size_t kMaxStepTokens = 256;

struct Options {
  const Kernels* kernels = nullptr;
  size_t threads = 1;
  KvType kv_type = KvType::kFloat32;
  ActivationPrecision activations = ActivationPrecision::kAuto;

  bool int8_activations(const WeightForm& form) const {
    // An integer dot product spans a block, so it cannot have two scales.
    if (!form.quantised() || form.block_size < kBlock) return false;
    if (activations == ActivationPrecision::kAuto) return form.int8_activations;
    return activations == ActivationPrecision::kInt8;
  }
};

KvType fastest_16_bit_kv(const Kernels& kernels, size_t head_size);

// As `tokenmill inspect` has it.
std::string_view name_of(KvType type);

// `threads` of 0 means one for each usable core.
Options choose_options(const Transformer& model, const Settings& settings, int threads);

}  // namespace tokenmill::cpu
