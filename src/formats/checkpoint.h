#pragma once

#include "model/config.h"
#include "model/settings.h"
#include "model/transformer.h"

namespace tokenmill {

// The validated decoder of a Hugging Face checkpoint. Only norms and biases are read now: the other
// weights are read, and quantised, when a backend asks. Throws Unsupported for a sound checkpoint
// whose forward pass Transformer cannot describe.
Transformer read_checkpoint(const Config& config, CheckpointWeights weights);

}  // namespace tokenmill
