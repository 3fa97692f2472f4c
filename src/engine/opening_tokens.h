#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "model/config.h"

namespace tokenmill {

// The BOS that a model's tokenizer puts before a text, or nothing. Few programs need it, so the
// tokenizer is read on first use.
class OpeningTokens {
 public:
  std::span<const int32_t> get(const Config& config) const;

 private:
  mutable std::mutex mutex_;
  mutable bool known_ = false;
  mutable std::vector<int32_t> tokens_;
};

}  // namespace tokenmill
