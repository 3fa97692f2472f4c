#include "model/media_encoder.h"

#include "base/error.h"

namespace tokenmill {

std::vector<EncodedPrompt> prompts_in(const NamedTensors& inputs) {
  const auto found = inputs.find("input_ids");
  if (found == inputs.end()) fail("the inputs have no input_ids");
  const Tensor& ids = *found->second;
  if (ids.shape().size() != 2 || ids.bytes().empty()) {
    fail("input_ids has the shape {}, and should be [rows, tokens]", describe_shape(ids.shape()));
  }
  const auto length = static_cast<size_t>(ids.shape()[1]);
  std::vector<EncodedPrompt> prompts;
  for (std::span rest = ids.int32s(); !rest.empty(); rest = rest.subspan(length)) {
    prompts.push_back({{rest.data(), rest.data() + length}});
  }
  return prompts;
}

}  // namespace tokenmill
