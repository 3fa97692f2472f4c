#pragma once

#include "engine/plan.h"
#include "formats/saved_state.h"

namespace tokenmill {

// Reads a little of each tensor, so it is for the time of loading, when the files are the model's.
ModelIdentity identify(const Config& config, const Settings& settings, const Plan& plan);

}  // namespace tokenmill
