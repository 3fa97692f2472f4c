#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "model/transformer.h"

namespace tokenmill {

// Takes the share of a load that is done. It may throw, which ends the load.
using ProgressCallback = std::function<void(double)>;

// Tells a callback, if there is one, of each hundredth of a load, on the thread that made this.
class LoadProgress {
 public:
  explicit LoadProgress(ProgressCallback callback);

  // Nothing is told after 1.
  void reach(double share) const;

  // Spreads what is left of the load over the reading of these projections, whoever reads them. It
  // may be called again for more, before any is read.
  void watch(const std::vector<Linear*>& linears) const;

 private:
  struct State;
  class WatchedMatrix;

  std::shared_ptr<State> state_;
};

}  // namespace tokenmill
