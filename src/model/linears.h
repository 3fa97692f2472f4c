#pragma once

#include <vector>

#include "model/speech_encoder.h"
#include "model/transformer.h"

// Every projection of a model, in no particular order.
namespace tokenmill {

std::vector<Linear*> linears_of(std::vector<Layer>& layers);
std::vector<Linear*> linears_of(Transformer& model);
std::vector<Linear*> linears_of(SpeechEncoder& encoder);

}  // namespace tokenmill
