#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "base/tensor.h"
#include "engine/batch.h"
#include "model/graph_roles.h"

namespace tokenmill {

// The inputs and outputs of a batch's latest run, with the names, types and shapes that GenAI gives
// them. No backend keeps these: each is made when asked for, running the model again if need be.
class GraphTensors {
 public:
  // `shared_length` is the size of GenAI's buffers if past and present share them.
  GraphTensors(const Batch& batch, std::optional<size_t> shared_length);

  Tensor input(const std::string& name) const;
  Tensor output(const std::string& name) const;

 private:
  template <class Value>
  Tensor integers(ElementType type, size_t first, Value value) const;
  template <class Piece>
  Tensor stack(Piece piece) const;
  Sequence context_up_to(size_t row, size_t end) const;
  void run(size_t row, Sequence& sequence, std::span<float> logits, OutputTap* tap) const;
  Tensor logits(const Signature::Port& port) const;
  Tensor embeddings(const Signature::Port& port) const;
  Tensor grid_positions(ElementType type) const;
  Tensor cache(const Role& role, size_t end) const;
  Tensor tapped(const std::string& name, size_t end) const;

  const Batch& batch_;
  const Model& model_;
  LatestRun run_;
  std::optional<size_t> shared_length_;
};

}  // namespace tokenmill
