#pragma once

#include "engine/plan.h"
#include "model/config.h"

namespace tokenmill {

// Fails, before any is taken, if the host has too little memory for the weights that the plan packs
// there. Those that stay mapped, such as the embedding, do not count.
void require_room(const Config& config, CpuPlan& plan);
void require_room(const Config& config, CudaPlan& plan);

}  // namespace tokenmill
