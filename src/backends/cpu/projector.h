#pragma once

#include <cstddef>
#include <span>

#include "backends/cpu/options.h"
#include "backends/cpu/packed_linear.h"
#include "backends/cpu/rows.h"
#include "base/team.h"

namespace tokenmill::cpu {

// The input of a projection, in the form that its kernel reads: int8 blocks or floats.
class ProjectionInput {
 public:
  ProjectionInput(const Kernels& kernels, size_t max_width);

  void reset(const PackedLinear& reader, size_t tokens);
  void write(size_t token, size_t first_block, size_t blocks, const float* values) const;

  // Writes [token][strips * kBlock] sums, bias included. `first_token` starts a tile.
  void multiply(size_t first_strip, size_t strips, size_t first_token, size_t tokens,
                float* sums) const;

  const PackedLinear& reader() const { return *reader_; }
  size_t tokens() const { return tokens_; }
  size_t tile_tokens() const { return few_tokens() ? kSmallTileTokens : kernels_.tile_tokens; }
  size_t bytes() const { return memory_.bytes(); }

 private:
  bool few_tokens() const { return tokens_ <= kFewTokens; }
  ActivationBlock* tile_at(size_t first_token) const;

  const Kernels& kernels_;
  size_t strip_panels_;
  Rows memory_;
  const PackedLinear* reader_ = nullptr;
  size_t tokens_ = 0;
};

// Runs projections across a team, each fused with the small steps around it.
class Projector {
 public:
  Projector(const Shape& shape, const Options& options);

  // out[token] = linear(norm(x[token]))
  void normed(Team& team, const Rows& x, const Norm& norm, const PackedLinear& linear,
              std::span<float* const> out);

  // residual[token] += linear(x[token])
  void add_to(Team& team, const Rows& residual, size_t tokens, const PackedLinear& linear,
              const Rows& x);

  // residual[token] += down(silu(gate(x)) * up(x)), where x = norm(residual[token])
  void add_feed_forward(Team& team, const Rows& residual, size_t tokens, const Norm& norm,
                        const PackedLinear& gate_up, const PackedLinear& down);

  size_t scratch_bytes() const { return input_.bytes() + hidden_.bytes() + worker_rows_.bytes(); }

 private:
  // Some strips' sums for some tokens.
  struct Piece {
    size_t first_output;
    size_t outputs;
    size_t first_token;
    size_t tokens;
    float* sums;
  };

  template <class Write>
  void for_each_token(Team& team, const Write& write);
  template <class Finish>
  void project(Team& team, const ProjectionInput& input, size_t strips_each, const Finish& finish);
  void normalise(Team& team, const Rows& x, size_t tokens, const Norm& norm,
                 const PackedLinear& reader);
  void accumulate(Team& team, const ProjectionInput& input, const Rows& residual);

  const Kernels& kernels_;
  size_t hidden_size_;
  ProjectionInput input_;
  ProjectionInput hidden_;  // of the feed-forward block, written while input_ is read
  Rows worker_rows_;
};

}  // namespace tokenmill::cpu
