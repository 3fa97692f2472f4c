#pragma once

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

}  // namespace tokenmill
