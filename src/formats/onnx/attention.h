#pragma once

#include <cstddef>
#include <vector>

#include "formats/onnx/matcher.h"
#include "formats/onnx/projections.h"
#include "model/config.h"
#include "model/transformer.h"

namespace tokenmill::onnx {

// One layer's attention, with the projection that feeds it.
struct Attention {
  Match* node;
  Projection qkv;
  size_t heads;
  size_t kv_heads;
  size_t head_size;
  float scale;
};

Attention match_attention(Matcher& matcher, const Value& output);

// What the layers have between them, given all of them in order: equal settings, the mask subgraph
// and the rotary tables, and for each its own past and present.
Rotary match_shared_inputs(Matcher& matcher, const DecoderConfig& config,
                           const std::vector<Attention>& layers);

}  // namespace tokenmill::onnx
