#pragma once

#include <cstddef>

#include "backends/cuda/scratch.h"
#include "backends/cuda/step.h"
#include "backends/cuda/weights.h"

namespace tokenmill::cuda {

// Launches projections, each with the small steps around it. For a few tokens that is one kernel,
// and for many it is cuBLASLt between two small ones.
class Projector {
 public:
  struct Memory {
    Memory(Scratch& scratch, const Transformer& model);

    Rows<uint16_t> normed;
    Rows<uint16_t> hidden;     // of the feed-forward block
    Rows<float> block_output;  // while it waits for a norm
    size_t sums_count;
    float* sums;         // cuBLASLt's
    uint16_t* expanded;  // a quantised matrix, for it
  };

  Projector(const Gpu& gpu, Scratch& scratch, const Transformer& model, const Weights& weights);

  // Takes the memory that adapters need, if these rows are the first with any.
  void prepare_for(const RowSet& rows);

  // out = linear(norm(x))
  void normed(const RowSet& rows, Rows<float> x, const NormView& norm, const PackedLinear& linear,
              Rows<float> out) const;

  // The same with the final norm and the head, scaled and capped.
  void logits(const RowSet& rows, Rows<float> x, Rows<float> out) const;

  // residual += output(x)
  void add_to(const RowSet& rows, Rows<float> residual, const BlockOutput& output,
              Rows<uint16_t> x) const;

  // residual += down(activation(gate(x)) * up(x)), where x = norm(residual)
  void add_feed_forward(const RowSet& rows, Rows<float> residual, const FeedForward& block) const;

 private:
  struct Use {
    const PackedUpdate* update;
    int first_row;
    int count;
  };

  std::vector<Use> updates_of(const RowSet& rows, const PackedLinear& linear) const;
  void normalise(int tokens, const NormaliseCall& call) const;
  void project_normed(const RowSet& rows, const NormedRows& x, const PackedLinear& linear,
                      const Output& out) const;
  void project(const RowSet& rows, Rows<uint16_t> x, const PackedLinear& linear, Output out,
               const NormedRows& fused = {}) const;
  void multiply(int tokens, Rows<uint16_t> x, const PackedMatrix& matrix, const Output& out,
                const NormedRows& fused = {}) const;
  void multiply_dense(int tokens, Rows<uint16_t> x, const PackedMatrix& matrix,
                      const Output& out) const;

  const Gpu& gpu_;
  Scratch& scratch_;
  const Weights& weights_;
  Shape shape_;
  Activation activation_;
  float block_scale_;
  float logit_scale_;
  float logit_cap_;
  Memory memory_;
  Rows<uint16_t> reduced_ = {};  // an update's input times its A
  float* updates_ = nullptr;
};

}  // namespace tokenmill::cuda
