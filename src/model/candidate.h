#pragma once

#include <cstdint>

namespace tokenmill {

struct Candidate {
  int32_t token;
  float score;
};

}  // namespace tokenmill
