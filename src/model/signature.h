#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace tokenmill {

// A graph's inputs and outputs by name, whichever backend runs it.
struct Signature {
  struct Port {
    ElementType type = ElementType::kUndefined;
    std::vector<int64_t> shape;  // -1 where the size varies
  };

  std::map<std::string, Port, std::less<>> inputs;
  std::map<std::string, Port, std::less<>> outputs;
};

// A LongRoPE graph chooses its rotary tables anew in each run, by the length at the run's end.
struct RotarySwitch {
  size_t short_context = SIZE_MAX;  // the greatest length that gets the short tables
  bool counts_padding = false;      // whether it takes the mask's width for that length
};

}  // namespace tokenmill
