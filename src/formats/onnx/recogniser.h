#pragma once

#include "model/config.h"
#include "model/transformer.h"

namespace tokenmill {
namespace onnx {
class Matcher;
}

// The transformer in a GenAI folder's decoder graph, validated. Only norms and biases are read; the
// weights stay mapped. Where they are in the config's model data, the embedding and rotary tables
// are copied, and the projections are valid as long as that data. Throws Unsupported, naming the
// first node, input or attribute that did not fit, or a plain Error if a file is missing, cut off
// or damaged.
Transformer recognise_decoder(const Config& config);

// The same for another kind of decoder, which `match` follows.
Transformer recognise_decoder(const Config& config, Transformer (*match)(onnx::Matcher&));

}  // namespace tokenmill
