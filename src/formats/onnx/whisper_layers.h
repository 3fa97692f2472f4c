#pragma once

#include <vector>

#include "formats/onnx/matcher.h"
#include "formats/onnx/projections.h"
#include "model/transformer.h"

// Matches the layers of Whisper's encoder and decoder, which differ only in their attention.
namespace tokenmill::onnx {

enum class WhisperPart { kEncoder, kDecoder };

struct WhisperLayers {
  // A decoder layer's attentions, whose past keys and values are still to be matched.
  struct Nodes {
    Match* own = nullptr;
    Match* cross = nullptr;
  };

  Value input;  // of the first layer
  Shape shape;  // without a vocabulary
  float attention_scale = 0;
  Activation activation = Activation::kGelu;
  std::vector<Layer> layers;
  std::vector<Nodes> nodes;
  Norm final_norm;
};

// `output` is that of the final norm.
WhisperLayers match_whisper_layers(Matcher& matcher, const Value& output, WhisperPart part);

// Refuses a projection that has low-rank updates.
Linear plain_linear(const Matcher& matcher, const Projection& projection);

}  // namespace tokenmill::onnx
