#include "formats/int4_fit.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "formats/probe.h"
#include "formats/quantise.h"

namespace tokenmill {
namespace {

using Floats = std::vector<float>;

Floats values_of(const Matrix& matrix) {
  Floats values(matrix.rows() * matrix.columns());
  matrix.read_floats(0, matrix.rows(), values.data());
  return values;
}

std::vector<Linear*> projections_of(Transformer& model) {
  std::vector<Linear*> all = {&model.head};
  for (Layer& layer : model.layers) {
    all.insert(all.end(), {&layer.qkv, &layer.attention_output, &layer.gate_up, &layer.down});
  }
  return all;
}

Transformer unrounded(Transformer model) {
  for (Linear* linear : projections_of(model)) linear->weight = source_of(*linear->weight);
  return model;
}

// Those of tokens other than the ones that it was fitted to.
Floats logits_of(Transformer model) {
  Floats table = values_of(*model.embedding);
  std::ranges::rotate(table, table.begin() + static_cast<ptrdiff_t>(model.shape.hidden_size));
  model.embedding = matrix_of(table, model.shape.vocab_size, model.shape.hidden_size);
  Team team(1);
  Probe probe(model, 0);
  for (const Layer& layer : model.layers) probe.run(layer, team);
  const Samples inputs = probe.head_input();
  const Floats weights = values_of(*model.head.weight);
  Floats logits(model.shape.vocab_size * kProbeTokens);
  for (size_t i = 0; i < weights.size(); ++i) {
    for (size_t token = 0; token < kProbeTokens; ++token) {
      logits[i / inputs.size() * kProbeTokens + token] +=
          weights[i] * inputs[i % inputs.size()][token];
    }
  }
  return logits;
}

double relative_error(const Floats& actual, const Floats& expected) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error / size);
}

Rescaling fit(Transformer& model, size_t threads = 1) {
  return fit_int4(model, 0, threads, [](double) {});
}

class Int4Fit : public testing::Test {
 protected:
  Floats normal(size_t count, float deviation) {
    Floats values(count);
    std::normal_distribution<float> distribution(0, deviation);
    std::ranges::generate(values, [&] { return distribution(random_); });
    return values;
  }

  MatrixPtr matrix(size_t rows, size_t columns) {
    return matrix_of(normal(rows * columns, 0.03F), rows, columns);
  }

  // As in trained models, a few inputs are far larger than the rest. No size fills its last block.
  Transformer model(bool gated = true) {
    Transformer model;
    const Shape& shape = model.shape = {.vocab_size = 301,
                                        .hidden_size = 100,
                                        .feed_forward_size = 75,
                                        .heads = 4,
                                        .kv_heads = 2,
                                        .head_size = 10,
                                        .gated = gated};
    const auto linear = [&](LinearRole role) -> Linear {
      const auto [outputs, inputs] = size_of(role, shape);
      return {quantised(matrix(outputs, inputs), 4), normal(outputs, 0.1F)};
    };
    const auto norm = [&] {
      Norm made{normal(shape.hidden_size, 0.5), 1e-6F, !gated, normal(shape.hidden_size, 0.1F)};
      made.weight[7] = made.weight[70] = 10;
      return made;
    };
    model.embedding = matrix_of(normal(shape.vocab_size * shape.hidden_size, 1), shape.vocab_size,
                                shape.hidden_size);
    model.attention_scale = 0.3F;
    model.layers.resize(2);
    for (Layer& layer : model.layers) {
      layer.attention_norm = norm();
      layer.qkv = linear(LinearRole::kQkv);
      layer.attention_output = linear(LinearRole::kAttentionOutput);
      if (gated) layer.feed_forward_norm = norm();
      layer.gate_up = linear(LinearRole::kGateUp);
      layer.down = linear(LinearRole::kDown);
    }
    model.final_norm = norm();
    model.head = linear(LinearRole::kHead);
    return model;
  }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed)
};

TEST_F(Int4Fit, RescalingLeavesTheFunctionAndRoundingIsNearerToIt) {
  for (const bool gated : {true, false}) {
    const Transformer plain = model(gated);
    Transformer fitted = plain;
    fit(fitted);
    const Floats exact = logits_of(unrounded(plain));
    EXPECT_LT(relative_error(logits_of(unrounded(fitted)), exact), 1e-5);
    EXPECT_LT(relative_error(logits_of(fitted), exact),
              0.6 * relative_error(logits_of(plain), exact));
    EXPECT_EQ(fitted.layers[1].down.weight->form(), plain.layers[1].down.weight->form());
  }
}

TEST_F(Int4Fit, AnUpdateIsRescaledAsTheWeightsThatItAddsTo) {
  Transformer fitted = model();
  const Layer before = unrounded(fitted).layers[1];
  const Rescaling rescaling = fit(fitted);
  const Layer after = unrounded(fitted).layers[1];
  const std::pair<Site, Linear Layer::*> sites[] = {
      {{1, LinearRole::kQkv, 40, 20}, &Layer::qkv},
      {{1, LinearRole::kAttentionOutput, 0, 100}, &Layer::attention_output},
      {{1, LinearRole::kGateUp, 0, 75}, &Layer::gate_up},
      {{1, LinearRole::kGateUp, 75, 75}, &Layer::gate_up},
      {{1, LinearRole::kGateUp, 0, 150}, &Layer::gate_up},
      {{1, LinearRole::kDown, 0, 100}, &Layer::down}};
  for (const auto& [site, part] : sites) {
    const size_t inputs = (before.*part).weight->columns();
    const LowRank update =
        rescaling.applied_to({site, matrix_of(Floats(inputs, 1), 1, inputs),
                              matrix_of(Floats(site.outputs, 1), site.outputs, 1)});
    const Floats a = values_of(*update.a);
    const Floats b = values_of(*update.b);
    const Floats old_weights = values_of(*(before.*part).weight);
    const Floats new_weights = values_of(*(after.*part).weight);
    for (size_t i = 0; i < site.outputs * inputs; ++i) {
      const size_t at = site.first_output * inputs + i;
      ASSERT_NEAR(b[i / inputs] * a[i % inputs], new_weights[at] / old_weights[at], 1e-5);
    }
  }
}

TEST_F(Int4Fit, TheWeightsDependOnNeitherThreadsNorTheRowsReadTogether) {
  Transformer alone = model();
  Transformer shared = alone;
  fit(alone);
  fit(shared, 3);
  const Matrix& head = *shared.head.weight;
  EXPECT_EQ(values_of(*alone.layers[1].down.weight), values_of(*shared.layers[1].down.weight));
  EXPECT_EQ(values_of(*alone.head.weight), values_of(head));

  const auto read_by = [&](size_t count) {
    std::vector<uint8_t> codes(head.rows() * head.code_bytes_per_row());
    Floats scales(head.rows() * head.blocks_per_row());
    for (size_t row = 0; row < head.rows(); row += count) {
      head.read_blocks(
          row, count,
          {&codes[row * head.code_bytes_per_row()], &scales[row * head.blocks_per_row()], nullptr});
    }
    return std::pair(codes, scales);
  };
  EXPECT_EQ(read_by(1), read_by(43));
}

TEST_F(Int4Fit, ABrokenOrEmptyMatrixSpoilsNoOther) {
  for (const float value : {0.0F, 1e-42F, 1e30F, INFINITY, NAN}) {
    Transformer fitted = model();
    fitted.layers[0].down.weight = quantised(matrix_of(Floats(7500, value), 100, 75), 4);
    fit(fitted);
    for (const Linear* linear : projections_of(fitted)) {
      const Floats values = values_of(*linear->weight);
      if (linear == &fitted.layers[0].down) {
        EXPECT_EQ(std::isfinite(values[0]), std::isfinite(value)) << value;
      } else {
        EXPECT_LT(relative_error(values, values_of(*source_of(*linear->weight))), 0.2) << value;
      }
    }
  }
}

TEST_F(Int4Fit, LaterBlocksCancelTheErrorAlongASample) {
  constexpr size_t kRows = 64;
  constexpr size_t kColumns = 1024;
  const MatrixPtr source = matrix(kRows, kColumns);
  const Floats direction = normal(kColumns, 1);
  InputMoments inputs{Samples(kColumns), Floats(kColumns, 0.05F)};
  for (size_t i = 0; i < kColumns; ++i) inputs.samples[i][5] = direction[i];
  const auto outputs_of = [&](const MatrixPtr& weights) {
    const Floats values = values_of(*weights);
    Floats outputs(kRows);
    for (size_t i = 0; i < values.size(); ++i) {
      outputs[i / kColumns] += values[i] * direction[i % kColumns];
    }
    return outputs;
  };
  // What remains is about the error of one block, and not that of 32.
  const Floats exact = outputs_of(source);
  EXPECT_LT(relative_error(outputs_of(quantised_for(source, inputs)), exact),
            0.25 * relative_error(outputs_of(quantised(source, 4)), exact));
}

}  // namespace
}  // namespace tokenmill
