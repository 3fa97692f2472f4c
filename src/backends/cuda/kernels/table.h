#pragma once

#include "backends/cuda/kernels/attend_split.h"
#include "backends/cuda/kernels/attend_tiled.h"
#include "backends/cuda/kernels/multiply.h"
#include "backends/cuda/kernels/select.h"

// From a Kernel to its instance: each function gives Entry<that instance>::value().
namespace tokenmill::cuda {

template <template <class> class Entry, Codes Kind, bool ZeroPoints>
auto entry_for_weights(const Kernel& kernel) {
  if constexpr (is_quantised(Kind)) {
    if (kernel.kind == KernelKind::kExpand) return Entry<Expand<Kind, ZeroPoints>>::value();
  }
  return kernel.groups == 1 ? Entry<Multiply<Kind, ZeroPoints, 1>>::value()
                            : Entry<Multiply<Kind, ZeroPoints, 2>>::value();
}

template <template <class> class Entry, size_t Index = 0>
auto entry_for_heads(const Kernel& kernel) {
  constexpr int kWidth = kHeadWidths[Index];
  if constexpr (Index + 1 < std::extent_v<decltype(kHeadWidths)>) {
    if (kernel.head_width != kWidth) return entry_for_heads<Entry, Index + 1>(kernel);
  }
  if (kernel.kind == KernelKind::kStore) return Entry<Store<kWidth>>::value();
  return kernel.kind == KernelKind::kSplit ? Entry<AttendSplit<kWidth>>::value()
                                           : Entry<AttendTiled<kWidth>>::value();
}

template <template <class> class Entry>
auto entry_for(const Kernel& kernel) {
  if (kernel.kind == KernelKind::kNormalise) return Entry<Normalise>::value();
  if (kernel.kind == KernelKind::kFinish) return Entry<Finish>::value();
  if (kernel.kind == KernelKind::kSelect) return Entry<Select>::value();
  if (kernel.head_width > 0) return entry_for_heads<Entry>(kernel);
  using enum Codes;
  if (kernel.codes == kBFloat16) return entry_for_weights<Entry, kBFloat16, false>(kernel);
  if (kernel.codes == kFloat16) return entry_for_weights<Entry, kFloat16, false>(kernel);
  if (kernel.codes == kInt8) {
    return kernel.zero_points ? entry_for_weights<Entry, kInt8, true>(kernel)
                              : entry_for_weights<Entry, kInt8, false>(kernel);
  }
  return kernel.zero_points ? entry_for_weights<Entry, kInt4, true>(kernel)
                            : entry_for_weights<Entry, kInt4, false>(kernel);
}

}  // namespace tokenmill::cuda
