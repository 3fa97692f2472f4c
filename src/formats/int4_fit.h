#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "model/transformer.h"

namespace tokenmill {

// What fitting multiplied the columns of some projections by, having divided their inputs alike.
struct Rescaling {
  // The update that does to the rescaled model what `update`, a valid one, did to the original.
  LowRank applied_to(LowRank update) const;

  std::map<std::pair<size_t, LinearRole>, std::vector<float>> factors;  // by layer and role
};

// Takes a checkpoint that was read at int4, and makes its projections round in the way that suits
// their inputs, in the same form. It reads every layer once, and tells `report` the share done.
Rescaling fit_int4(Transformer& model, size_t bos, size_t threads,
                   const std::function<void(double)>& report);

}  // namespace tokenmill
