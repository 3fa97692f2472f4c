#pragma once

#include <string>

#include "model/adapter.h"
#include "model/config.h"

namespace tokenmill {

// Tells a model from others of its shape, by the name of each tensor and a sample of its values as
// stored. Saved files hold it, so it may never change for a given model.
std::string weights_digest(const Config& config);

std::string weights_digest(const Adapter& adapter);

}  // namespace tokenmill
