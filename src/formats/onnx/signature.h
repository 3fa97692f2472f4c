#pragma once

#include "model/config.h"
#include "model/signature.h"

namespace tokenmill {

// The inputs and outputs of a GenAI folder's decoder graph, less the inputs that have a default
// value. It skips the nodes, so it is quick and takes any ONNX graph. For a checkpoint, those that
// GenAI's model builder would give it for the CPU.
Signature read_signature(const Config& config);

// Finds the comparison that chooses between rotary tables, in any graph. If there is none to be
// seen, the model's type gives the length.
RotarySwitch read_rotary_switch(const Config& config);

}  // namespace tokenmill
