#pragma once

#include <string>

#include "base/tensor.h"

// A tensor's values for people to read. A complex number counts as its two parts.
namespace tokenmill {

// The first and last few, such as "1 2 3 ... 8 9".
std::string sample_of_values(const Tensor& tensor);

// The least, greatest and mean of the finite values, and how many are not finite.
std::string statistics_of_values(const Tensor& tensor);

}  // namespace tokenmill
