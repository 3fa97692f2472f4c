#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "backends/cpu/kernels.h"

namespace tokenmill::cpu {

// Attention's results for some queries, not yet divided by their totals' sums.
class Partials {
 public:
  // `width` is that of a padded head.
  Partials(size_t width, size_t queries) : width_(width) { make_room(queries); }

  void make_room(size_t queries) {
    if (queries <= totals_.size()) return;
    values_.resize(queries * width_);
    totals_.resize(queries);
  }

  // As if the first queries had seen no position yet.
  void clear(size_t queries) {
    std::fill_n(values_.begin(), queries * width_, 0);
    std::fill_n(totals_.begin(), queries, SoftmaxTotals{-INFINITY, 0});
  }

  PartialAttention from(size_t query) { return {&values_[query * width_], &totals_[query]}; }

 private:
  size_t width_;
  std::vector<float> values_;
  std::vector<SoftmaxTotals> totals_;
};

}  // namespace tokenmill::cpu
