#pragma once

#include <cstddef>
#include <memory>

#include "backends/cpu/options.h"
#include "model/runner.h"
#include "model/transformer.h"

namespace tokenmill::cpu {

// Packs the weights. With one instruction set, a position's logits have the same bits whatever the
// batch, the size of the steps and the number of threads.
std::unique_ptr<Runner> make_runner(const Transformer& model, const Options& options);

MemoryNeeds memory_needs(const Transformer& model, const Options& options);

// With that of the windowed layers, which MemoryNeeds counts as scratch.
size_t kv_bytes_per_token(const Transformer& model, const Options& options);

}  // namespace tokenmill::cpu
