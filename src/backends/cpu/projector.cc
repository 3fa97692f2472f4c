#include "backends/cpu/projector.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// A strip of each token's row is two cache lines in a page of its own, which no hardware foresees.
constexpr size_t kRowsAhead = 8;

void prefetch_strip(const float* strip) {
  __builtin_prefetch(strip, 1);
  __builtin_prefetch(strip + kBlock / 2, 1);
}

}  // namespace

ProjectionInput::ProjectionInput(const Kernels& kernels, size_t max_width)
    : kernels_(kernels),
      strip_panels_(kBlock / kernels.panel_outputs),
      memory_(kMaxStepTokens, max_width) {}

void ProjectionInput::reset(const PackedLinear& reader, size_t tokens) {
  reader_ = &reader;
  tokens_ = tokens;
}

ActivationBlock* ProjectionInput::tile_at(size_t first_token) const {
  return reinterpret_cast<ActivationBlock*>(memory_[0]) + first_token * reader_->blocks;
}

void ProjectionInput::write(size_t token, size_t first_block, size_t blocks,
                            const float* values) const {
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
                            tile_at(first_token), tokens, few_tokens(), sums});
  } else {
    kernels_.multiply_floats({linear.weights, linear.format, first_panel, panels, linear.blocks,
                              memory_[0] + first_token * linear.blocks * kBlock, tokens,
                              few_tokens(), sums});
  }
  if (linear.bias.empty()) return;
  const float* bias = &linear.bias[first_strip * kBlock];
  for (size_t token = 0; token < tokens; ++token, sums += outputs) {
    for (size_t output = 0; output < outputs; ++output) sums[output] += bias[output];
  }
}

Projector::Projector(const Shape& shape, const Options& options)
    : kernels_(*options.kernels),
      hidden_size_(shape.hidden_size),
      input_(kernels_, std::max(shape.hidden_size, shape.heads * shape.head_size)),
      hidden_(kernels_, shape.feed_forward_size),
      worker_rows_(options.threads, std::max(shape.hidden_size, kMaxStepTokens * 2 * kBlock)) {}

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
void Projector::project(Team& team, const ProjectionInput& input, size_t strips_each,
                        const Finish& finish) {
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

void Projector::normalise(Team& team, const Rows& x, size_t tokens, const Norm& norm,
                          const PackedLinear& reader) {
  input_.reset(reader, tokens);
  for_each_token(team, [&](size_t token, size_t worker) {
    float* normed = worker_rows_[worker];
    kernels_.normalise(x[token], norm.weight.data(), norm.epsilon, hidden_size_, normed);
    input_.write(token, 0, reader.blocks, normed);
  });
}

void Projector::accumulate(Team& team, const ProjectionInput& input, const Rows& residual) {
  project(team, input, 1, [&](const Piece& piece) {
    for (size_t token = 0; token < piece.tokens; ++token) {
      float* __restrict row = residual[piece.first_token + token] + piece.first_output;
      const float* __restrict sums = piece.sums + token * kBlock;
      prefetch_strip(row + kRowsAhead * residual.stride());
      for (size_t i = 0; i < piece.outputs; ++i) row[i] += sums[i];
    }
  });
}

void Projector::normed(Team& team, const Rows& x, const Norm& norm, const PackedLinear& linear,
                       std::span<float* const> out) {
  normalise(team, x, out.size(), norm, linear);
  project(team, input_, 1, [&](const Piece& piece) {
    const std::span rows = out.subspan(piece.first_token, piece.tokens);
    for (size_t token = 0; token < rows.size(); ++token) {
      if (token + kRowsAhead < rows.size())
        prefetch_strip(rows[token + kRowsAhead] + piece.first_output);
      std::copy_n(piece.sums + token * kBlock, piece.outputs, rows[token] + piece.first_output);
    }
  });
}

void Projector::add_to(Team& team, const Rows& residual, size_t tokens, const PackedLinear& linear,
                       const Rows& x) {
  input_.reset(linear, tokens);
  for_each_token(team,
                 [&](size_t token, size_t) { input_.write(token, 0, linear.blocks, x[token]); });
  accumulate(team, input_, residual);
}

void Projector::add_feed_forward(Team& team, const Rows& residual, size_t tokens, const Norm& norm,
                                 const PackedLinear& gate_up, const PackedLinear& down) {
  normalise(team, residual, tokens, norm, gate_up);
  hidden_.reset(down, tokens);
  project(team, input_, 2, [&](const Piece& piece) {
    kernels_.gate(piece.sums, piece.tokens);
    for (size_t token = 0; token < piece.tokens; ++token) {
      hidden_.write(piece.first_token + token, piece.first_output / kBlock, 1,
                    piece.sums + token * 2 * kBlock);
    }
  });
  accumulate(team, hidden_, residual);
}

}  // namespace tokenmill::cpu
