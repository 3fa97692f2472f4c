#include "backends/cpu/projector.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// A strip of each token's row is two cache lines in a page of its own, which no hardware foresees.
constexpr size_t kRowsAhead = 8;

const OwnUpdates kNoUpdates;

void prefetch_strip(const float* strip) {
  __builtin_prefetch(strip, 1);
  __builtin_prefetch(strip + kBlock / 2, 1);
}

void add_scaled(float* __restrict to, const float* __restrict values, size_t count, float scale) {
  for (size_t i = 0; i < count; ++i) to[i] += values[i] * scale;
}

}  // namespace

ProjectionInput::ProjectionInput(const Kernels& kernels, size_t max_width,
                                 const OwnUpdates& own_updates)
    : kernels_(kernels),
      strip_panels_(kBlock / kernels.panel_outputs),
      memory_(kMaxStepTokens, max_width),
      // Rows a multiple of 4 KB apart would compete for the same sets of the cache.
      floats_(kMaxStepTokens, max_width + kBlock),
      updates_(kernels, own_updates) {}

void ProjectionInput::reset(const PackedLinear& reader, std::span<const TokenRun> runs) {
  reader_ = &reader;
  tokens_ = runs.back().first_row + runs.back().count;
  updates_.select(reader, runs);
}

ActivationBlock* ProjectionInput::tile_at(size_t first_token) const {
  return reinterpret_cast<ActivationBlock*>(memory_[0]) + first_token * reader_->blocks;
}

void ProjectionInput::write(size_t token, size_t first_block, size_t blocks,
                            const float* values) const {
  if (!updates_.empty())
    std::copy_n(values, blocks * kBlock, floats_[token] + first_block * kBlock);
  if (!reader_->int8_activations) {
    std::copy_n(values, blocks * kBlock,
                memory_[0] + (token * reader_->blocks + first_block) * kBlock);
    return;
  }
  const size_t within_tile = token % tile_tokens();
  const size_t tile_start = token - within_tile;
  const size_t stride = std::min(tile_tokens(), tokens_ - tile_start);
  kernels_.quantise(values, blocks, tile_at(tile_start) + first_block * stride + within_tile,
                    stride);
}

void ProjectionInput::multiply(size_t first_strip, size_t strips, size_t first_token, size_t tokens,
                               float* sums) const {
  const PackedLinear& linear = *reader_;
  const size_t outputs = strips * kBlock;
  const size_t first_panel = first_strip * strip_panels_;
  const size_t panels = strips * strip_panels_;
  if (linear.int8_activations) {
    kernels_.multiply_int8({linear.weights, linear.format, first_panel, panels, linear.blocks,
                            tile_at(first_token), tokens, sums});
  } else {
    kernels_.multiply_floats({linear.weights, linear.format, first_panel, panels, linear.blocks,
                              memory_[0] + first_token * linear.blocks * kBlock, tokens, sums});
  }
  updates_.add_to(sums, first_strip, strips, first_token, tokens);
  if (linear.bias.empty()) return;
  const float* bias = &linear.bias[first_strip * kBlock];
  for (size_t token = 0; token < tokens; ++token, sums += outputs) {
    for (size_t output = 0; output < outputs; ++output) sums[output] += bias[output];
  }
}

Projector::Projector(const Transformer& model, const Options& options,
                     const OwnUpdates& own_updates)
    : Projector(model.shape, model.activation, options, own_updates) {
  block_scale_ = model.block_scale;
  logit_scale_ = model.logit_scale;
  logit_cap_ = model.logit_cap;
}

Projector::Projector(const Shape& shape, Activation activation, const Options& options)
    : Projector(shape, activation, options, kNoUpdates) {}

Projector::Projector(const Shape& shape, Activation activation, const Options& options,
                     const OwnUpdates& own_updates)
    : kernels_(*options.kernels),
      hidden_size_(shape.hidden_size),
      activation_(activation),
      input_(kernels_, std::max(hidden_size_, shape.heads * shape.head_size), own_updates),
      hidden_(kernels_, shape.feed_forward_size, own_updates),
      block_output_(kMaxStepTokens, hidden_size_),
      worker_rows_(options.threads, std::max(hidden_size_, kMaxStepTokens * 2 * kBlock)) {}

// A tile's tokens share cache lines, so one worker writes them all.
template <class Write>
void Projector::for_each_token(Team& team, const Write& write) {
  const size_t tokens = input_.tokens();
  const size_t tile_tokens = input_.tile_tokens();
  team.for_each(ceil_div(tokens, tile_tokens), [&](size_t tile, size_t worker) {
    const size_t end = std::min(tokens, (tile + 1) * tile_tokens);
    for (size_t token = tile * tile_tokens; token < end; ++token) write(token, worker);
  });
}

template <class Finish>
void Projector::project(Team& team, ProjectionInput& input, size_t strips_each,
                        const Finish& finish) {
  input.finish(team);
  const PackedLinear& linear = input.reader();
  const size_t columns = linear.strips / strips_each;
  // A narrow projection has too few strips to share evenly among many workers, so its tokens are
  // cut up too, but into no fewer than it takes to repay the unpacking of the weights.
  constexpr size_t kTasksPerWorker = 8;
  constexpr size_t kLeastTokens = 48;
  const size_t cuts = ceil_div(kTasksPerWorker * team.size(), columns);
  const size_t tokens_each =
      round_up(std::max(ceil_div(input.tokens(), cuts), kLeastTokens), input.tile_tokens());
  const size_t parts = ceil_div(input.tokens(), tokens_each);
  team.for_each(columns * parts, [&](size_t task, size_t worker) {
    const size_t column = task / parts;
    const size_t first_token = task % parts * tokens_each;
    const size_t tokens = std::min(tokens_each, input.tokens() - first_token);
    float* sums = worker_rows_[worker];
    input.multiply(column * strips_each, strips_each, first_token, tokens, sums);
    const size_t first_output = column * kBlock;
    finish(Piece{first_output, std::min(kBlock, linear.outputs - first_output), first_token, tokens,
                 sums});
  });
}

template <class RowOf>
void Projector::copy_out(const Piece& piece, const RowOf& row_of) {
  for (size_t token = 0; token < piece.tokens; ++token) {
    const size_t row = piece.first_token + token;
    if (token + kRowsAhead < piece.tokens)
      prefetch_strip(row_of(row + kRowsAhead) + piece.first_output);
    std::copy_n(piece.sums + token * kBlock, piece.outputs, row_of(row) + piece.first_output);
  }
}

void Projector::normalise(Team& team, const Rows& x, const Norm& norm, const PackedLinear& reader) {
  input_.reset(reader, runs_);
  for_each_token(team, [&](size_t token, size_t worker) {
    float* normed = worker_rows_[worker];
    kernels_.normalise(x[token], rows_of(norm, hidden_size_), normed);
    input_.write(token, 0, reader.blocks, normed);
  });
}

void Projector::accumulate(Team& team, ProjectionInput& input, const std::optional<Norm>& norm,
                           const Rows& residual) {
  if (!norm) {
    return project(team, input, 1, [&](const Piece& piece) {
      for (size_t token = 0; token < piece.tokens; ++token) {
        float* row = residual[piece.first_token + token] + piece.first_output;
        prefetch_strip(row + kRowsAhead * residual.stride());
        add_scaled(row, piece.sums + token * kBlock, piece.outputs, block_scale_);
      }
    });
  }
  project(team, input, 1, [&](const Piece& piece) {
    copy_out(piece, [&](size_t token) { return block_output_[token]; });
  });
  for_each_token(team, [&](size_t token, size_t worker) {
    kernels_.normalise(block_output_[token], rows_of(*norm, hidden_size_), worker_rows_[worker]);
    add_scaled(residual[token], worker_rows_[worker], hidden_size_, block_scale_);
  });
}

void Projector::normed(Team& team, const Rows& x, const Norm& norm, const PackedLinear& linear,
                       const Rows& out) {
  normalise(team, x, norm, linear);
  project(team, input_, 1,
          [&](const Piece& piece) { copy_out(piece, [&](size_t token) { return out[token]; }); });
}

void Projector::logits(Team& team, const Rows& x, const Norm& norm, const PackedLinear& head,
                       std::span<float* const> out) {
  normalise(team, x, norm, head);
  project(team, input_, 1, [&](const Piece& piece) {
    kernels_.scale_and_cap(piece.sums, piece.tokens, logit_scale_, logit_cap_);
    copy_out(piece, [&](size_t token) { return out[token]; });
  });
}

void Projector::map(Team& team, const float* x, size_t stride, const PackedLinear& linear,
                    bool activated, float* out) {
  input_.reset(linear, runs_);
  for_each_token(team, [&](size_t token, size_t worker) {
    float* row = worker_rows_[worker];
    std::fill(std::copy_n(x + token * stride, hidden_size_, row), row + linear.blocks * kBlock, 0);
    input_.write(token, 0, linear.blocks, row);
  });
  project(team, input_, 1, [&](const Piece& piece) {
    if (activated) kernels_.activate(activation_, false, piece.sums, piece.tokens);
    copy_out(piece, [&](size_t token) { return out + token * linear.outputs; });
  });
}

void Projector::add_to(Team& team, const Rows& residual, const BlockOutput& output, const Rows& x) {
  input_.reset(output.linear, runs_);
  for_each_token(
      team, [&](size_t token, size_t) { input_.write(token, 0, output.linear.blocks, x[token]); });
  accumulate(team, input_, output.norm, residual);
}

void Projector::add_feed_forward(Team& team, const Rows& residual, const FeedForward& block) {
  const bool gated = block.gate_up.order == StripOrder::kGated;
  const size_t strips = gated ? 2 : 1;
  normalise(team, residual, block.norm, block.gate_up);
  hidden_.reset(block.down.linear, runs_);
  project(team, input_, strips, [&](const Piece& piece) {
    kernels_.activate(activation_, gated, piece.sums, piece.tokens);
    for (size_t token = 0; token < piece.tokens; ++token) {
      hidden_.write(piece.first_token + token, piece.first_output / kBlock, 1,
                    piece.sums + token * strips * kBlock);
    }
  });
  accumulate(team, hidden_, block.down.norm, residual);
}

}  // namespace tokenmill::cpu
