#include "backends/cpu/options.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/quota.h"
#include "base/team.h"

namespace tokenmill::cpu {
namespace {

KvType choose_kv_type(const Transformer& model, KvPrecision wanted, const Kernels& kernels) {
  if (wanted == KvPrecision::kInt8) return KvType::kInt8;
  if (wanted == KvPrecision::kFloat16) return KvType::kFloat16;
  // Beside the error of quantised weights, that of 16-bit KV is too small to measure.
  const bool halve = wanted == KvPrecision::kAuto && model.layers[0].qkv.weight->form().quantised();
  return halve ? fastest_16_bit_kv(kernels, model.shape.head_size) : KvType::kFloat32;
}

}  // namespace

KvType fastest_16_bit_kv(const Kernels& kernels, size_t head_size) {
  const bool fits = head_size % 2 == 0 && head_size <= kMaxInt16Head;
  return kernels.multiplies_pairs && fits ? KvType::kInt16 : KvType::kFloat16;
}

std::string_view name_of(KvType type) {
  constexpr std::string_view kNames[] = {"fp32", "fp16", "int8", "int16"};
  return kNames[static_cast<size_t>(type)];
}

Options choose_options(const Transformer& model, const Settings& settings, int threads) {
  if (threads < 0 || threads > static_cast<int>(Team::kMaxSize)) {
    fail("intra_op_num_threads is {}, and should be 0 to {}", threads, Team::kMaxSize);
  }
  // More threads than processors could only take turns.
  const size_t wanted = threads > 0 ? threads : usable_cores();
  const Kernels& kernels = select_kernels();
  return {.kernels = &kernels,
          .threads = std::min({wanted, usable_processors(), Team::kMaxSize}),
          .kv_type = choose_kv_type(model, settings.kv, kernels),
          .activations = settings.activations};
}

}  // namespace tokenmill::cpu
