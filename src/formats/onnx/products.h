#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "formats/onnx/matcher.h"
#include "model/matrix.h"

// Matches the nodes that hold weights, in each form that we know.
namespace tokenmill::onnx {

struct Weight {
  MatrixPtr matrix;
  std::vector<const Tensor*> tensors;  // by which a tied embedding is known
  std::string_view input = {};         // of the graph, if one may take the matrix's place
};

struct Product {
  Value input;
  Weight weight;
  std::optional<Value> bias;
};

bool is_product(const Matcher& matcher, const Value& value);

// MatMulNBits, or MatMul by floats or by the output of DequantizeLinear.
Product match_product(Matcher& matcher, const Value& output);

struct Embedding {
  Value ids;
  MatrixPtr table;  // the head's own matrix, if the two are tied and not borrowed
};

bool is_embedding(const Matcher& matcher, const Value& value);

Embedding match_embedding(Matcher& matcher, const Value& output, const Weight& head);

}  // namespace tokenmill::onnx
