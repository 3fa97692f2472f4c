#include "formats/int4_fit.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/arithmetic.h"
#include "formats/probe.h"
#include "formats/quads.h"
#include "formats/quantise.h"

namespace tokenmill {
namespace {

using Factors = std::vector<float>;

// `source` with its columns multiplied, and its rows from `first_divided` on divided.
class ScaledMatrix final : public Matrix {
 public:
  ScaledMatrix(MatrixPtr source, Factors factors, size_t first_divided = 0, Factors divisors = {})
      : Matrix(source->rows(), source->columns(), {}),
        source_(std::move(source)),
        factors_(std::move(factors)),
        first_divided_(first_divided),
        divisors_(std::move(divisors)) {}

  void read_floats(size_t first_row, size_t count, float* values) const override {
    source_->read_floats(first_row, count, values);
    for (size_t row = first_row; row < first_row + count; ++row, values += columns()) {
      const bool divided = !divisors_.empty() && row >= first_divided_;
      const float gain = divided ? 1 / divisors_[row - first_divided_] : 1;
      const float* factors = factors_.data();
      const size_t width = columns();
      size_t i = 0;
      for (; i + 4 <= width; i += 4) {
        store_quad(values + i, load_quad(values + i) * (load_quad(factors + i) * gain));
      }
      for (; i < width; ++i) values[i] *= factors[i] * gain;
    }
  }

  void release(size_t first_row, size_t count) const override {
    source_->release(first_row, count);
  }

 private:
  MatrixPtr source_;
  Factors factors_;
  size_t first_divided_;
  Factors divisors_;
};

float energy_of(std::span<const float> values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0F);
}

// In units of the mean square of an input.
InputMoments moments_of(Samples samples) {
  // So few samples miss much. Each input is also taken to vary on its own, by this share of its
  // own mean square and of the mean one. From 0.1 to 0.5 the divergence moves by 3%.
  constexpr float kUnseen = 0.3F;
  const size_t size = samples.size();
  std::vector<float> energies(size);
  double total = 0;
  bool finite = true;
  for (size_t i = 0; i < size; ++i) {
    // A sequence's first token is like no other, with some values thousands of times as large.
    for (size_t start = 0; start < kProbeTokens; start += kProbeLength) {
      energies[i] += energy_of({&samples[i][start + 1], kProbeLength - 1});
    }
    total += energies[i];
    finite = finite && std::isfinite(energy_of(samples[i]));
  }
  const auto mean = static_cast<float>(total / static_cast<double>(size));
  if (!finite || !std::isnormal(mean)) return {Samples(size), std::vector<float>(size, 1)};

  constexpr float kMost = 1e6;  // keeps the squares, and sums of them, well within a float
  const float gain = 1 / std::sqrt(mean);
  for (size_t i = 0; i < size; ++i) {
    energies[i] = kUnseen * (energies[i] / mean + 1);
    for (float& value : samples[i]) value = std::clamp(value * gain, -kMost, kMost);
  }
  return {std::move(samples), std::move(energies)};
}

// Each column's mean square, in rows that are scaled to a mean square of 1.
std::vector<float> column_energies(const Matrix& matrix) {
  constexpr size_t kSampledRows = 256;  // enough to put a factor within 2%
  std::vector<float> energies(matrix.columns());
  std::vector<float> values(matrix.columns());
  const size_t stride = ceil_div(matrix.rows(), kSampledRows) | 1;  // odd, unlike a head's size
  const auto share =
      static_cast<float>(values.size()) / static_cast<float>(ceil_div(matrix.rows(), stride));
  for (size_t row = 0; row < matrix.rows(); row += stride) {
    matrix.read_floats(row, 1, values.data());
    const float energy = energy_of(values);
    if (!std::isnormal(energy)) continue;
    for (size_t i = 0; i < values.size(); ++i)
      energies[i] += values[i] * values[i] / energy * share;
  }
  return energies;
}

// A column that is made larger is rounded more finely, at some cost to the others in its blocks.
// That pays where the input is large or the weights are small. The powers are those that measured
// best, and being square roots they are the same on every processor.
Factors balancing_factors(const Matrix& matrix, const InputMoments& inputs) {
  constexpr float kLeastEnergy = 1.0F / 256;  // for columns of zeros
  Factors factors = column_energies(matrix);
  for (size_t i = 0; i < factors.size(); ++i) {
    const float input = std::sqrt(inputs.variances[i] + energy_of(inputs.samples[i]));
    factors[i] = std::sqrt(std::sqrt(input / std::max(factors[i], kLeastEnergy)));
  }
  return factors;
}

void divide(std::span<float> values, const Factors& divisors) {
  for (size_t i = 0; i < values.size(); ++i) values[i] /= divisors[i];
}

void divide(Norm& norm, const Factors& divisors) {
  divide(norm.weight, divisors);
  divide(norm.bias, divisors);
}

// One projection on its way from floats to codes.
struct Fitting {
  Linear* linear;
  Samples samples;
  bool balanced;  // only if whatever makes its inputs can divide them
  InputMoments inputs = {};
  Factors factors = {};

  void measure() {
    inputs = moments_of(std::move(samples));
    factors = balanced ? balancing_factors(*linear->weight, inputs)
                       : Factors(linear->weight->columns(), 1);
  }

  // The divisors are for its last rows.
  void finish(const Factors& divisors = {}) {
    for (size_t i = 0; i < factors.size(); ++i) {
      inputs.variances[i] /= factors[i] * factors[i];
      for (float& value : inputs.samples[i]) value /= factors[i];
    }
    const MatrixPtr floats = linear->weight;
    floats->release(0, floats->rows());
    const size_t first_divided = floats->rows() - divisors.size();
    linear->weight = quantised_for(
        std::make_shared<ScaledMatrix>(floats, factors, first_divided, divisors), inputs);
    if (!linear->bias.empty()) divide(std::span(linear->bias).subspan(first_divided), divisors);
  }
};

void fit_layer(Layer& layer, size_t index, bool gated, Probe& probe, Team& team,
               Rescaling& rescaling) {
  for (Linear* linear : {&layer.qkv, &layer.attention_output, &layer.gate_up, &layer.down}) {
    linear->weight = source_of(*linear->weight);
  }
  LayerSamples samples = probe.run(layer, team);
  // The attention output gains nothing from balancing.
  Fitting parts[] = {{&layer.qkv, std::move(samples.qkv), true},
                     {&layer.attention_output, std::move(samples.attention_output), false},
                     {&layer.gate_up, std::move(samples.gate_up), true},
                     {&layer.down, std::move(samples.down), gated}};
  Fitting& qkv = parts[0];
  Fitting& gate_up = parts[2];
  Fitting& down = parts[3];
  team.for_each(std::size(parts), [&](size_t part, size_t) { parts[part].measure(); });

  divide(layer.attention_norm, qkv.factors);
  if (layer.feed_forward_norm) {
    divide(*layer.feed_forward_norm, gate_up.factors);
  } else {
    gate_up.factors = qkv.factors;
  }
  team.for_each(std::size(parts), [&](size_t part, size_t) {
    parts[part].finish(&parts[part] == &gate_up && gated ? down.factors : Factors());
  });
  rescaling.factors[{index, LinearRole::kQkv}] = std::move(qkv.factors);
  rescaling.factors[{index, LinearRole::kGateUp}] = std::move(gate_up.factors);
  if (gated) rescaling.factors[{index, LinearRole::kDown}] = std::move(down.factors);
}

}  // namespace

LowRank Rescaling::applied_to(LowRank update) const {
  const Site& site = update.site;
  if (const auto own = factors.find({site.layer, site.role}); own != factors.end()) {
    update.a = std::make_shared<ScaledMatrix>(update.a, own->second);
  }
  const auto down = factors.find({site.layer, LinearRole::kDown});
  if (site.role != LinearRole::kGateUp || down == factors.end()) return update;

  const size_t gates = down->second.size();
  Factors divisors(site.outputs, 1);
  for (size_t output = std::max(gates, site.first_output);
       output < site.first_output + site.outputs; ++output) {
    divisors[output - site.first_output] = down->second[output - gates];
  }
  update.b = std::make_shared<ScaledMatrix>(update.b, Factors(update.b->columns(), 1), 0,
                                            std::move(divisors));
  return update;
}

Rescaling fit_int4(Transformer& model, size_t bos, size_t threads,
                   const std::function<void(double)>& report) {
  Rescaling rescaling;
  Probe probe(model, bos);
  for (size_t index = 0; index < model.layers.size(); ++index) {
    report(static_cast<double>(index) / static_cast<double>(model.layers.size()));
    Team team(threads);  // a turn for each, so that other models run while this one loads
    fit_layer(model.layers[index], index, model.shape.gated, probe, team, rescaling);
  }
  model.head.weight = source_of(*model.head.weight);
  Fitting head{&model.head, probe.head_input(), true};
  head.measure();
  head.finish();
  divide(model.final_norm, head.factors);
  rescaling.factors[{0, LinearRole::kHead}] = std::move(head.factors);
  return rescaling;
}

}  // namespace tokenmill
