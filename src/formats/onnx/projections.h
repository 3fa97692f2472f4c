#pragma once

#include <cstddef>
#include <vector>

#include "formats/onnx/matcher.h"
#include "formats/onnx/products.h"
#include "model/transformer.h"

// Matches products with what is added to them: biases, and LoRA's updates.
namespace tokenmill::onnx {

// b(a(x)). Either both matrices are constants, or both are inputs of the graph.
struct Update {
  Weight a;
  Weight b;
  size_t first_output = 0;
};

struct Projection {
  Value input;
  Weight weight;
  std::vector<float> bias;
  std::vector<Update> updates;
  std::vector<size_t> widths;  // of the values that it was matched from
};

// Whether the node that makes `value` can end a projection. It tells operands apart, in any order.
bool is_projection(const Matcher& matcher, const Value& value);

// A sum, in any order, of a product, any biases, and perhaps an update of the same input.
Projection match_projection(Matcher& matcher, const Value& output);

// One projection, or a sum of two, of which the first reads attention's output.
std::vector<Projection> match_block_projections(Matcher& matcher, const Value& output);

// Projections of one input, as one: a node for each output, or a single node and a Split.
Projection match_projections(Matcher& matcher, const std::vector<Value>& outputs);

// Gives the projection its place in the model, which gains its updates.
Linear place(Projection projection, size_t layer, LinearRole role, Transformer& model);

}  // namespace tokenmill::onnx
