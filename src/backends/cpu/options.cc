#include "backends/cpu/options.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/quota.h"
#include "base/team.h"

namespace tokenmill::cpu {

Options choose_options(const Transformer& model, const Settings& settings, int threads) {
  if (threads < 0 || threads > static_cast<int>(Team::kMaxSize)) {
    fail("intra_op_num_threads is {}, and should be 0 to {}", threads, Team::kMaxSize);
  }
  // Beside the error of quantised weights, that of 16-bit KV is too small to measure.
  const bool halve_kv = settings.kv == KvPrecision::kAuto
                            ? model.layers[0].qkv.weight->form().quantised()
                            : settings.kv == KvPrecision::kFloat16;
  return {.kernels = &select_kernels(),
          .threads = threads > 0 ? threads : std::min(usable_cores(), Team::kMaxSize),
          .kv_type = halve_kv ? FloatType::kFloat16 : FloatType::kFloat32,
          .activations = settings.activations};
}

}  // namespace tokenmill::cpu
