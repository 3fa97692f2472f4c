#include "backends/cpu/encoder.h"

#include <algorithm>
#include <array>

#include "backends/cpu/full_attention.h"
#include "backends/cpu/packer.h"
#include "backends/cpu/projector.h"
#include "base/error.h"

namespace tokenmill::cpu {
namespace {

// Calls work(team, first row, rows) for each step's worth of rows, with the projector set to them.
template <class Work>
void in_steps(size_t rows, const Options& options, Projector& projector,
              const std::atomic<bool>& cancelled, const Work& work) {
  const SequenceStep without_adapters{};
  for (size_t first = 0; first < rows; first += kMaxStepTokens) {
    if (cancelled) fail("the session was terminated");
    const TokenRun run{0, std::min(kMaxStepTokens, rows - first), first, &without_adapters};
    projector.plan({&run, 1});
    Team team(options.threads);
    work(team, first, run.count);
  }
}

// What a step's tokens keep while the others have their turn.
struct StepRows {
  Rows residual;
  Rows heads;  // the queries, and then attention's results
};

}  // namespace

LinearMap::LinearMap(const Linear& linear, const Options& options,
                     std::optional<Activation> activation)
    : options_(options),
      inputs_(linear.weight->columns()),
      activation_(activation),
      linear_(Packer(std::array{Projection{linear.weight.get()}}, options, memory_).pack(linear)) {}

void LinearMap::apply(std::span<const float> in, std::span<float> out,
                      const std::atomic<bool>& cancelled) const {
  slide(in, inputs_, out, cancelled);
}

void LinearMap::slide(std::span<const float> in, size_t stride, std::span<float> out,
                      const std::atomic<bool>& cancelled) const {
  const size_t rows = out.size() / outputs();
  if (in.size() + stride != rows * stride + inputs_ || out.size() != rows * outputs()) {
    fail("a map from {} values to {} was given {}, and room for {}", inputs_, outputs(), in.size(),
         out.size());
  }
  Projector projector({.hidden_size = inputs_}, activation_.value_or(Activation{}), options_);
  in_steps(rows, options_, projector, cancelled, [&](Team& team, size_t first, size_t) {
    projector.map(team, &in[first * stride], stride, linear_, activation_.has_value(),
                  &out[first * outputs()]);
  });
}

EncoderStack::EncoderStack(const Encoder& encoder, const Options& options)
    : options_(options),
      shape_(encoder.shape),
      attention_scale_(encoder.attention_scale),
      activation_(encoder.activation),
      final_norm_(padded(encoder.final_norm)) {
  Packer packer(projections_of(encoder.layers, shape_), options, memory_);
  for (const Layer& layer : encoder.layers) {
    layers_.push_back(packer.pack(layer, layers_.size(), shape_));
  }
}

void EncoderStack::run(std::span<float> rows, const std::atomic<bool>& cancelled) const {
  const size_t width = shape_.hidden_size;
  const size_t query_width = shape_.heads * shape_.head_size;
  const size_t tokens = rows.size() / width;
  if (rows.size() != tokens * width) fail("{} values are not rows of {}", rows.size(), width);

  Projector projector(shape_, activation_, options_);
  FullAttention attention(shape_, attention_scale_, options_);
  // Where attention's results are rounded to 8 bits, rounding KV to 16 adds nothing to the error.
  const bool rounds = !layers_.empty() && layers_[0].attention_output.linear.int8_activations &&
                      fastest_16_bit_kv(*options_.kernels, shape_.head_size) == KvType::kInt16;
  KvBlock kv({*options_.kernels, rounds ? KvType::kInt16 : KvType::kFloat32, shape_.head_size},
             shape_.kv_heads, tokens);
  const Rows qkv(kMaxStepTokens, size_of(LinearRole::kQkv, shape_).outputs + kBlock);
  std::vector<StepRows> steps;
  for (size_t first = 0; first < tokens; first += kMaxStepTokens) {
    steps.push_back({Rows(kMaxStepTokens, width), Rows(kMaxStepTokens, query_width)});
  }
  const auto for_each_step = [&](const auto& work) {
    in_steps(tokens, options_, projector, cancelled, [&](Team& team, size_t first, size_t count) {
      work(team, steps[first / kMaxStepTokens], first, count);
    });
  };

  for_each_step([&](Team& team, const StepRows& x, size_t first, size_t count) {
    team.for_each(count, [&](size_t row, size_t) {
      std::copy_n(&rows[(first + row) * width], width, x.residual[row]);
    });
  });
  for (const PackedLayer& layer : layers_) {
    for_each_step([&](Team& team, const StepRows& x, size_t first, size_t count) {
      projector.normed(team, x.residual, layer.attention_norm, layer.qkv, qkv);
      team.for_each(count,
                    [&](size_t row, size_t) { std::copy_n(qkv[row], query_width, x.heads[row]); });
      kv.write(team, first, count, qkv[0] + query_width, qkv.stride());
    });
    for_each_step([&](Team& team, const StepRows& x, size_t, size_t count) {
      attention.attend(team, std::array{FullAttention::Run{0, count, &kv}}, x.heads);
      projector.add_to(team, x.residual, layer.attention_output, x.heads);
      projector.add_feed_forward(team, x.residual, layer.feed_forward);
    });
  }
  for_each_step([&](Team& team, const StepRows& x, size_t first, size_t count) {
    team.for_each(count, [&](size_t row, size_t) {
      options_.kernels->normalise(x.residual[row], rows_of(final_norm_, width), x.residual[row]);
      std::copy_n(x.residual[row], width, &rows[(first + row) * width]);
    });
  });
}

size_t packed_bytes(const Linear& linear, const Options& options) {
  return packed_bytes(std::array{Projection{linear.weight.get()}}, options);
}

size_t packed_bytes(const Encoder& encoder, const Options& options) {
  return packed_bytes(projections_of(encoder.layers, encoder.shape), options);
}

}  // namespace tokenmill::cpu
