#include "model/linears.h"

namespace tokenmill {

std::vector<Linear*> linears_of(std::vector<Layer>& layers) {
  std::vector<Linear*> all;
  for (Layer& layer : layers) {
    all.insert(all.end(), {&layer.qkv, &layer.attention_output, &layer.gate_up, &layer.down});
    if (auto& cross = layer.cross_attention) all.insert(all.end(), {&cross->query, &cross->output});
  }
  return all;
}

std::vector<Linear*> linears_of(Transformer& model) {
  std::vector<Linear*> all = linears_of(model.layers);
  all.push_back(&model.head);
  return all;
}

std::vector<Linear*> linears_of(SpeechEncoder& encoder) {
  std::vector<Linear*> all = linears_of(encoder.body.layers);
  all.insert(all.end(), {&encoder.first_convolution, &encoder.second_convolution});
  for (Linear& linear : encoder.keys_and_values) all.push_back(&linear);
  return all;
}

}  // namespace tokenmill
