#pragma once

#include <string>

#include "model/config.h"

namespace tokenmill {

// What loading `config` would give, as a JSON object, without loading the weights. A model that no
// backend takes is described too, with the reason. Damaged files fail.
std::string inspect(const Config& config);

}  // namespace tokenmill
