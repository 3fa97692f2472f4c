#pragma once

#include <algorithm>

#include "model/config.h"

namespace tokenmill {

// A folder's other graphs take the decoder's threads and providers, unless they name their own.
inline void inherit(SessionOptions& own, const SessionOptions& decoders) {
  if (own.intra_op_num_threads == 0) own.intra_op_num_threads = decoders.intra_op_num_threads;
  if (std::ranges::none_of(own.providers, &Provider::enabled)) own.providers = decoders.providers;
}

}  // namespace tokenmill
