#include "formats/onnx/projections.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <utility>

namespace tokenmill::onnx {
namespace {

// What a tree of Adds sums.
struct Terms {
  std::vector<Product> products;
  std::vector<Product> products_of_products;
  std::vector<Value> biases;
};

Terms match_terms(Matcher& matcher, const Value& output) {
  Terms terms;
  for (std::vector<Value> pending = {output}; !pending.empty();) {
    const Value term = pending.back();
    pending.pop_back();
    if (matcher.comes_from(term, kAdd)) {
      Match& add = matcher.take(term, kAdd);
      pending.insert(pending.end(), {add.input(1), add.input(0)});
    } else if (matcher.is_constant(term)) {
      terms.biases.push_back(term);
    } else {
      const Product product = match_product(matcher, term);
      if (product.bias) terms.biases.push_back(*product.bias);
      (is_product(matcher, product.input) ? terms.products_of_products : terms.products)
          .push_back(product);
    }
  }
  return terms;
}

Projection projection_of(const Matcher& matcher, const Product& product, size_t width) {
  const Node& node = *product.input.reader;
  if (!product.weight.input.empty()) {
    matcher.refuse(formatted("the weight {} of {} is also an input, so it may change between runs",
                             in_quotes(product.weight.input), describe(node)));
  }
  if (product.weight.matrix->rows() != width) {
    matcher.refuse(formatted("{} has {} outputs, and is added to {}", describe(node),
                             product.weight.matrix->rows(), width));
  }
  return {product.input, product.weight, {}, {}, {width}};
}

void match_update(Matcher& matcher, const Product& b, std::vector<Projection>& parts) {
  const Product a = match_product(matcher, b.input);
  Projection& base = a.input.name == parts.back().input.name ? parts.back() : parts.front();
  matcher.expect_same(a.input, base.input.name);
  const auto refuse_if = [&](bool wrong, const char* reason) {
    if (wrong) matcher.refuse(b.input, formatted("is half of a low-rank update {}", reason));
  };
  refuse_if(a.bias.has_value(), "with a bias");
  refuse_if(!base.updates.empty(), "of a product that has one already");
  refuse_if(a.weight.input.empty() != b.weight.input.empty(), "of which one matrix is an input");
  refuse_if(a.weight.matrix->columns() != base.weight.matrix->columns() ||
                a.weight.matrix->rows() != b.weight.matrix->columns() ||
                b.weight.matrix->rows() != base.weight.matrix->rows(),
            "whose shapes do not fit");
  base.updates.push_back({a.weight, b.weight});
}

void match_bias(Matcher& matcher, const Value& value, Projection& projection) {
  const std::vector<float> bias = matcher.floats(value);
  if (bias.size() != projection.widths[0]) {
    matcher.refuse(value, formatted("has {} biases, not {}", bias.size(), projection.widths[0]));
  }
  projection.bias.resize(bias.size());
  std::ranges::transform(bias, projection.bias, projection.bias.begin(), std::plus());
}

// Projections that are added up. The first takes all the biases.
std::vector<Projection> match_sum(Matcher& matcher, const Value& output, size_t most) {
  Terms terms = match_terms(matcher, output);
  if (terms.products.empty() || terms.products.size() > most) {
    matcher.refuse(output, formatted("is a sum of {} projections", terms.products.size()));
  }
  if (matcher.comes_from(terms.products.back().input, kAttention)) {
    std::ranges::reverse(terms.products);
  }
  std::vector<Projection> parts;
  parts.reserve(terms.products.size());
  for (const Product& product : terms.products) {
    parts.push_back(projection_of(matcher, product, terms.products[0].weight.matrix->rows()));
  }
  for (const Product& b : terms.products_of_products) match_update(matcher, b, parts);
  for (const Value& bias : terms.biases) match_bias(matcher, bias, parts.front());
  return parts;
}

Projection match_split(Matcher& matcher, const std::vector<Value>& outputs) {
  Match& split = matcher.take(outputs[0], kSplit);
  const auto parts = static_cast<int64_t>(outputs.size());
  if (split.node().outputs.size() != outputs.size()) {
    split.refuse("has {} outputs, not {}", split.node().outputs.size(), parts);
  }
  for (size_t i = 1; i < outputs.size(); ++i) matcher.expect_same(outputs[i], split.output(i));
  split.expect("axis", 0, {-1, 2});
  if (!split.has_input(1)) split.expect("num_outputs", {}, {parts});

  Projection whole = match_projection(matcher, split.input(0));
  const auto total = static_cast<int64_t>(whole.widths[0]);
  const Integers widths =
      split.has_input(1) ? matcher.integers(split.input(1), 1) : Integers(parts, total / parts);
  const auto in_range = [&](int64_t width) { return width > 0 && width < total; };
  if (widths.size() != outputs.size() || !std::ranges::all_of(widths, in_range) ||
      std::accumulate(widths.begin(), widths.end(), int64_t{0}) != total) {
    split.refuse("splits {} values into {}", total, describe(widths));
  }
  whole.widths.assign(widths.begin(), widths.end());
  return whole;
}

}  // namespace

bool is_projection(const Matcher& matcher, const Value& value) {
  return is_product(matcher, value) || matcher.comes_from_any(value, {kAdd, kSplit});
}

Projection match_projection(Matcher& matcher, const Value& output) {
  return std::move(match_sum(matcher, output, 1).front());
}

std::vector<Projection> match_block_projections(Matcher& matcher, const Value& output) {
  return match_sum(matcher, output, 2);
}

Projection match_projections(Matcher& matcher, const std::vector<Value>& outputs) {
  if (matcher.comes_from(outputs[0], kSplit)) return match_split(matcher, outputs);
  Projection whole;
  std::vector<Linear> parts;
  size_t rows = 0;
  for (const Value& output : outputs) {
    Projection part = match_projection(matcher, output);
    if (parts.empty()) whole.input = part.input;
    matcher.expect_same(part.input, whole.input.name);
    for (const Update& update : part.updates) whole.updates.push_back({update.a, update.b, rows});
    whole.widths.push_back(part.widths[0]);
    rows += part.widths[0];
    parts.push_back({part.weight.matrix, std::move(part.bias)});
  }
  Linear stacked = stack(parts);
  whole.weight.matrix = std::move(stacked.weight);
  whole.bias = std::move(stacked.bias);
  return whole;
}

Linear place(Projection projection, size_t layer, LinearRole role, Transformer& model) {
  for (const auto& [a, b, first_output] : projection.updates) {
    const LowRank update{{layer, role, first_output, b.matrix->rows()}, a.matrix, b.matrix};
    if (a.input.empty()) {
      model.low_ranks.push_back(update);
    } else {
      model.adapter_slots.push_back({update.site, std::string(a.input), std::string(b.input),
                                     a.matrix->rows() > 0 ? std::optional(update) : std::nullopt});
    }
  }
  return {std::move(projection.weight.matrix), std::move(projection.bias)};
}

}  // namespace tokenmill::onnx
