#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "base/tensor.h"
#include "model/config.h"
#include "model/runner.h"

namespace tokenmill::ort {

// The encoder's output that this input of the decoder takes, if it is such an input.
std::optional<std::string> encoder_output_for(const Config& config, const std::string& input);

// What an encoder's graph made of one clip, by the names of the decoder's inputs.
class CrossTensors final : public CrossMemory {
 public:
  // Copies a batch of one.
  void add(const std::string& input, const Tensor& tensor);

  // A view with that many equal rows, as beams need. The rows are kept for the next step, so this
  // is for the runner alone.
  Tensor rows(const std::string& input, size_t count) const;

 private:
  mutable std::map<std::string, Tensor> tensors_;
};

}  // namespace tokenmill::ort
