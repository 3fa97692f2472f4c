#pragma once

#include "model/config.h"
#include "model/signature.h"

namespace tokenmill {

// The inputs and outputs of a GenAI folder's decoder graph. For a checkpoint, those that GenAI's
// model builder would give it for the CPU.
Signature read_signature(const Config& config);

}  // namespace tokenmill
