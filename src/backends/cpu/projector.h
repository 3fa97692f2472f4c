#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "backends/cpu/low_rank.h"
#include "backends/cpu/options.h"
#include "backends/cpu/rows.h"
#include "backends/cpu/weights.h"
#include "base/team.h"

namespace tokenmill::cpu {

// The input of a projection, in the form that its kernel reads: int8 blocks or floats.
class ProjectionInput {
 public:
  ProjectionInput(const Kernels& kernels, size_t max_width, const OwnUpdates& own_updates);

  void reset(const PackedLinear& reader, std::span<const TokenRun> runs);
  void write(size_t token, size_t first_block, size_t blocks, const float* values) const;
  // Comes after the last write.
  void finish(Team& team) { updates_.reduce(team, floats_); }

  // Writes [token][strips * kBlock] sums, with bias and adapters. `first_token` starts a tile.
  void multiply(size_t first_strip, size_t strips, size_t first_token, size_t tokens,
                float* sums) const;

  const PackedLinear& reader() const { return *reader_; }
  size_t tokens() const { return tokens_; }
  size_t tile_tokens() const { return kernels_.tile_tokens; }
  size_t bytes() const { return memory_.bytes(); }

 private:
  ActivationBlock* tile_at(size_t first_token) const;

  const Kernels& kernels_;
  size_t strip_panels_;
  Rows memory_;
  Rows floats_;  // a copy for adapters, untouched without any
  ActiveUpdates updates_;
  const PackedLinear* reader_ = nullptr;
  size_t tokens_ = 0;
};

// Runs projections across a team, each fused with the small steps around it.
class Projector {
 public:
  Projector(const Transformer& model, const Options& options, const OwnUpdates& own_updates);
  // For an encoder, which has no scales, caps or updates.
  Projector(const Shape& shape, Activation activation, const Options& options);

  // Sets the rows that the calls below work on. It keeps the span.
  void plan(std::span<const TokenRun> runs) { runs_ = runs; }

  // out = linear(norm(x))
  void normed(Team& team, const Rows& x, const Norm& norm, const PackedLinear& linear,
              const Rows& out);

  // The same, scaled and capped.
  void logits(Team& team, const Rows& x, const Norm& norm, const PackedLinear& head,
              std::span<float* const> out);

  // out = linear(x), activated or not, where x has the hidden size. No row is padded, and those of
  // x start `stride` apart.
  void map(Team& team, const float* x, size_t stride, const PackedLinear& linear, bool activated,
           float* out);

  // residual += output(x)
  void add_to(Team& team, const Rows& residual, const BlockOutput& output, const Rows& x);

  // residual += down(activation(gate(x)) * up(x)), where x = norm(residual)
  void add_feed_forward(Team& team, const Rows& residual, const FeedForward& block);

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

  Projector(const Shape& shape, Activation activation, const Options& options,
            const OwnUpdates& own_updates);

  template <class Write>
  void for_each_token(Team& team, const Write& write);
  template <class Finish>
  void project(Team& team, ProjectionInput& input, size_t strips_each, const Finish& finish);
  template <class RowOf>
  static void copy_out(const Piece& piece, const RowOf& row_of);
  void normalise(Team& team, const Rows& x, const Norm& norm, const PackedLinear& reader);
  void accumulate(Team& team, ProjectionInput& input, const std::optional<Norm>& norm,
                  const Rows& residual);

  const Kernels& kernels_;
  size_t hidden_size_;
  Activation activation_;
  float block_scale_ = 1;
  float logit_scale_ = 1;
  float logit_cap_ = 0;
  std::span<const TokenRun> runs_;
  ProjectionInput input_;
  ProjectionInput hidden_;  // of the feed-forward block, written while input_ is read
  Rows block_output_;       // while it waits for a norm
  Rows worker_rows_;
};

}  // namespace tokenmill::cpu
