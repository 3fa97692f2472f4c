#pragma once

#include <cstddef>
#include <vector>

#include "formats/onnx/matcher.h"
#include "model/transformer.h"

// Matches the nodes that hold weights, in each form that we know.
namespace tokenmill::onnx {

struct Projection {
  Value input;
  Linear linear;
  std::vector<size_t> widths;          // of the values that it was matched from
  std::vector<const Tensor*> tensors;  // of the weight, by which a tied embedding is known
};

// Whether the node that makes `value` can end a projection. It tells operands apart, in any order.
bool is_projection(const Matcher& matcher, const Value& value);

// MatMul or MatMulNBits, then perhaps the Add of a bias.
Projection match_projection(Matcher& matcher, const Value& output);

// Projections of one input, as one: a node for each output, or a single node and a Split.
Projection match_projections(Matcher& matcher, const std::vector<Value>& outputs);

struct Embedding {
  Value ids;
  MatrixPtr table;  // the head's own matrix, if the two are tied and not borrowed
};

Embedding match_embedding(Matcher& matcher, const Value& output, const Projection& head);

// A row-major fp32 table.
MatrixPtr match_table(Matcher& matcher, const Value& value);

}  // namespace tokenmill::onnx
