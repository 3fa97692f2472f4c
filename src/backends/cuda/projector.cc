#include "backends/cuda/projector.h"

#include <algorithm>
#include <bit>

#include "backends/cuda/launch_plans.h"

namespace tokenmill::cuda {
namespace {

// Every block repeats a fused norm, a token at a time, so for more a kernel of its own is quicker.
constexpr int kMaxFusedNormTokens = 2;

int as_int(size_t size) { return static_cast<int>(size); }

// Room for any projection's sums, or for an update's A's.
size_t most_sums(const Transformer& model) {
  std::vector<MatrixLayout> layouts = layouts_of(model);
  const size_t head = size_t{kFewRows} * layouts.back().rows();
  layouts.pop_back();
  const size_t widest = std::ranges::max(layouts, {}, &MatrixLayout::tiles).rows();
  return std::max(head, kMaxStepTokens * std::max(widest, kMaxRank));
}

// The head has too few rows at a time to be expanded.
size_t most_expanded(const Transformer& model) {
  const std::vector<MatrixLayout> layouts = layouts_of(model);
  size_t most = 0;
  for (const MatrixLayout& layout : std::span(layouts).first(layouts.size() - 1)) {
    if (is_quantised(layout.codes))
      most = std::max(most, static_cast<size_t>(layout.rows()) * layout.columns());
  }
  return most;
}

// Whether cuBLASLt can write these outputs itself.
bool is_plain(const Output& out, const MatrixLayout& layout) {
  const bool aligned =
      std::bit_cast<uintptr_t>(out.floats.data) % 16 == 0 && out.floats.stride % 4 == 0;
  return out.floats.data && aligned && out.outputs == layout.rows() && !out.bias &&
         !out.updates.data && out.cap == 0;
}

}  // namespace

Projector::Memory::Memory(Scratch& scratch, const Transformer& model)
    : normed(scratch.rows<uint16_t>(kMaxStepTokens, model.shape.hidden_size)),
      hidden(scratch.rows<uint16_t>(kMaxStepTokens, model.shape.feed_forward_size)),
      block_output(scratch.rows<float>(kMaxStepTokens, model.shape.hidden_size)),
      sums_count(most_sums(model)),
      sums(scratch.values<float>(sums_count)),
      expanded(scratch.values<uint16_t>(most_expanded(model))) {}

Projector::Projector(const Gpu& gpu, Scratch& scratch, const Transformer& model,
                     const Weights& weights)
    : gpu_(gpu),
      scratch_(scratch),
      weights_(weights),
      shape_(model.shape),
      activation_(model.activation),
      block_scale_(model.block_scale),
      logit_scale_(model.logit_scale),
      logit_cap_(model.logit_cap),
      memory_(scratch, model) {}

void Projector::prepare_for(const RowSet& rows) {
  const bool adapted = rows.runs.size() > 1 || !rows.runs[0].adapters.empty();
  if (updates_ || (!adapted && weights_.fixed_updates.empty() && weights_.fallbacks.empty()))
    return;
  if (!reduced_.data) reduced_ = scratch_.rows<uint16_t>(kMaxStepTokens, kMaxRank);
  updates_ = scratch_.values<float>(memory_.sums_count);
}

void Projector::normed(const RowSet& rows, Rows<float> x, const NormView& norm,
                       const PackedLinear& linear, Rows<float> out) const {
  project_normed(rows, {x, nullptr, norm}, linear,
                 {Output::Kind::kStore, as_int(linear.size.outputs), out});
}

void Projector::logits(const RowSet& rows, Rows<float> x, Rows<float> out) const {
  project_normed(rows, {x, rows.picked, weights_.final_norm}, weights_.head,
                 {.kind = Output::Kind::kStore,
                  .outputs = as_int(shape_.vocab_size),
                  .floats = out,
                  .scale = logit_scale_,
                  .cap = logit_cap_});
}

void Projector::add_to(const RowSet& rows, Rows<float> residual, const BlockOutput& output,
                       Rows<uint16_t> x) const {
  const int size = as_int(shape_.hidden_size);
  if (!output.norm.weight) {
    return project(
        rows, x, output.linear,
        {.kind = Output::Kind::kAdd, .outputs = size, .floats = residual, .scale = block_scale_});
  }
  project(rows, x, output.linear, {Output::Kind::kStore, size, memory_.block_output});
  normalise(rows.count,
            {{memory_.block_output, nullptr, output.norm}, {}, false, residual, block_scale_});
}

void Projector::add_feed_forward(const RowSet& rows, Rows<float> residual,
                                 const FeedForward& block) const {
  project_normed(rows, {residual, nullptr, block.norm}, block.gate_up,
                 {.kind = Output::Kind::kActivate,
                  .outputs = as_int(shape_.feed_forward_size),
                  .halves = memory_.hidden,
                  .bfloat = block.down.linear.matrix.layout.bfloat(),
                  .activation = activation_,
                  .gated = shape_.gated});
  add_to(rows, residual, block.down, memory_.hidden);
}

std::vector<Projector::Use> Projector::updates_of(const RowSet& rows,
                                                  const PackedLinear& linear) const {
  std::vector<Use> uses;
  for (int first = 0; const RowSet::Run& run : rows.runs) {
    for_each_update(weights_.fixed_updates, weights_.fallbacks, run.adapters, linear.layer,
                    linear.role, [&](const PackedUpdate& update) {
                      if (update.a.layout.tiles > 0) uses.push_back({&update, first, run.count});
                    });
    first += run.count;
  }
  return uses;
}

void Projector::normalise(int tokens, const NormaliseCall& call) const {
  gpu_.launch({{KernelKind::kNormalise}, {tokens, 1, 1}, kNormThreads, kNormSharedBytes}, call);
}

void Projector::project_normed(const RowSet& rows, const NormedRows& x, const PackedLinear& linear,
                               const Output& out) const {
  const MatrixLayout& layout = linear.matrix.layout;
  const bool fuses =
      rows.count <= kMaxFusedNormTokens && updates_of(rows, linear).empty() &&
      plan_multiply(gpu_.properties(), layout, rows.count, memory_.normed.stride).inputs_offset > 0;
  if (!fuses) normalise(rows.count, {x, memory_.normed, layout.bfloat(), {}, 1});
  project(rows, memory_.normed, linear, out, fuses ? x : NormedRows{});
}

// An update is two more products, which leave their sums where the projection's own will meet them.
void Projector::project(const RowSet& rows, Rows<uint16_t> x, const PackedLinear& linear,
                        Output out, const NormedRows& fused) const {
  for (const auto& [update, first, count] : updates_of(rows, linear)) {
    const auto& [site, a, b] = *update;
    out.updates = {updates_, as_int(linear.size.outputs)};
    multiply(count, {x[first], x.stride}, a,
             {.kind = Output::Kind::kNarrow,
              .outputs = a.layout.rows(),
              .halves = reduced_,
              .bfloat = a.layout.bfloat()});
    multiply(count, reduced_, b,
             {Output::Kind::kAdd,
              as_int(site.outputs),
              {out.updates[first] + site.first_output, out.updates.stride}});
  }
  out.bias = linear.bias;
  multiply(rows.count, x, linear.matrix, out, fused);
}

void Projector::multiply(int tokens, Rows<uint16_t> x, const PackedMatrix& matrix,
                         const Output& out, const NormedRows& fused) const {
  if (!multiplies_packed(matrix.layout, tokens)) return multiply_dense(tokens, x, matrix, out);
  const MultiplyPlan plan = plan_multiply(gpu_.properties(), matrix.layout, tokens, x.stride);
  gpu_.launch(plan.launch,
              MultiplyCall{matrix.bytes.data(), matrix.layout, tokens, x, fused, out, plan.stages,
                           plan.round_tiles, plan.sums_offset, plan.inputs_offset});
}

void Projector::multiply_dense(int tokens, Rows<uint16_t> x, const PackedMatrix& matrix,
                               const Output& out) const {
  const MatrixLayout& layout = matrix.layout;
  DenseProduct product = {.weights = matrix.bytes.data<uint16_t>(),
                          .rows = layout.rows(),
                          .columns = layout.columns(),
                          .bfloat = layout.bfloat(),
                          .inputs = x,
                          .tokens = tokens,
                          .sums = out.floats,
                          .narrow_sums = false,
                          .scale = out.scale,
                          .add = out.kind == Output::Kind::kAdd};
  if (is_quantised(layout.codes)) {
    product.weights = memory_.expanded;
    gpu_.launch({{KernelKind::kExpand, layout.codes, layout.zero_points},
                 {ceil_div(layout.tiles * layout.chunks, kExpandWarps), 1, 1},
                 kExpandWarps * kWarp},
                ExpandCall{matrix.bytes.data(), layout, memory_.expanded});
  }
  if (is_plain(out, layout)) return gpu_.multiply(product);
  product.sums = {memory_.sums, layout.rows()};
  // The gates are most of a step's sums, and their products are rounded to bf16 anyway.
  product.narrow_sums = layout.bfloat() && out.kind == Output::Kind::kActivate;
  product.scale = 1;
  product.add = false;
  gpu_.multiply(product);
  gpu_.launch(
      {{KernelKind::kFinish}, {ceil_div(out.outputs, kFinishOutputs), tokens, 1}, kFinishThreads},
      FinishCall{product.sums, product.narrow_sums, out});
}

}  // namespace tokenmill::cuda
