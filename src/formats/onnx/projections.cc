#include "formats/onnx/projections.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <utility>

#include "base/arithmetic.h"
#include "formats/onnx/weights.h"

namespace tokenmill::onnx {
namespace {

constexpr int64_t kInt8AccuracyLevel = 4;

struct Weight {
  MatrixPtr matrix;
  std::vector<const Tensor*> tensors;
};

Weight match_transposed(Matcher& matcher, const Value& value) {
  const Tensor& tensor = matcher.tensor(value, ElementType::kFloat32, 2);
  return {transposed_matrix(tensor.data, tensor.dims[1], tensor.dims[0]), {&tensor}};
}

WeightForm match_block_form(Match& node) {
  return {.bits = static_cast<int>(node.expect("bits", 4, {4, 8})),
          .block_size = static_cast<size_t>(node.expect("block_size", {}, {32, 64, 128, 256})),
          .has_zero_points = node.has_input(3)};
}

// Both quantised operators have scales as input 2 and zero points as input 3. Older builders wrote
// them flat.
Weight match_blocks(Matcher& matcher, Match& node, const Tensor& codes, int64_t columns,
                    const WeightForm& form) {
  const int64_t rows = codes.dims[0];
  const int64_t blocks = ceil_div(columns, static_cast<int64_t>(form.block_size));
  const auto match_rows = [&](size_t input, ElementType type, int64_t width) {
    return &matcher.tensor(node.input(input), type, {{rows, width}, {rows * width}});
  };
  const Tensor* scales = match_rows(2, ElementType::kFloat32, blocks);
  const Tensor* zero_points =
      form.has_zero_points ? match_rows(3, ElementType::kUint8, ceil_div(blocks * form.bits, 8))
                           : nullptr;
  BlockTensors tensors{codes.data, scales->data, zero_points ? zero_points->data : FileBytes{}};
  return {block_matrix(std::move(tensors), rows, columns, form), {&codes, scales, zero_points}};
}

Weight match_block_product(Matcher& matcher, Match& product) {
  WeightForm form = match_block_form(product);
  form.int8_activations =
      product.expect("accuracy_level", 0, {0, 1, 2, 3, 4}) == kInt8AccuracyLevel;
  product.expect("weight_prepacked", 0, {0});
  const auto rows = static_cast<int64_t>(product.size("N"));
  const auto columns = static_cast<int64_t>(product.size("K"));
  const auto block_size = static_cast<int64_t>(form.block_size);
  const Integers shape = {rows, ceil_div(columns, block_size), block_size * form.bits / 8};
  const Tensor& codes = matcher.tensor(product.input(1), ElementType::kUint8, {shape});
  return match_blocks(matcher, product, codes, columns, form);
}

// A table of codes, or the head's codes with each row's blocks joined.
const Tensor& match_embedding_codes(Matcher& matcher, const Value& value) {
  if (!matcher.comes_from(value, kReshape)) return matcher.tensor(value, ElementType::kUint8, 2);
  Match& reshape = matcher.take(value, kReshape);
  reshape.expect("allowzero", 0, {0, 1});
  const Tensor& codes = matcher.tensor(reshape.input(0), ElementType::kUint8, 3);
  matcher.expect_integers(reshape.input(1), 1, {{codes.dims[0], codes.dims[1] * codes.dims[2]}});
  return codes;
}

std::pair<Value, Weight> match_block_lookup(Matcher& matcher, const Value& output) {
  // A Slice drops the padding of the last block.
  Match* slice = matcher.comes_from(output, kSlice) ? &matcher.take(output, kSlice) : nullptr;
  Match& gather = matcher.take(slice ? slice->input(0) : output, kGatherBlocks);
  gather.expect("gather_axis", 0, {0});
  gather.expect("quantize_axis", 1, {1});
  const WeightForm form = match_block_form(gather);
  const Tensor& codes = match_embedding_codes(matcher, gather.input(0));
  const auto block_size = static_cast<int64_t>(form.block_size);
  const int64_t padded = static_cast<int64_t>(codes.count) / codes.dims[0] * 8 / form.bits;
  if (padded % block_size != 0) gather.refuse("has rows of {} values, not whole blocks", padded);
  int64_t columns = padded;
  if (slice != nullptr) {
    matcher.expect_integers(slice->input(1), 1, {{0}});
    matcher.expect_integers(slice->input(3), 1, {{-1}, {2}});
    const Integers ends = matcher.integers(slice->input(2), 1);
    columns = ends[0];
    if (ends.size() != 1 || columns > padded || columns <= padded - block_size) {
      slice->refuse("ends at {}, outside the last block of {} values", describe(ends), padded);
    }
  }
  return {gather.input(1), match_blocks(matcher, gather, codes, columns, form)};
}

std::pair<Value, Weight> match_float_lookup(Matcher& matcher, const Value& output) {
  Match& gather = matcher.take(output, kGather);
  gather.expect("axis", 0, {0});
  const Value table = gather.input(0);
  if (!matcher.comes_from(table, kTranspose)) {
    return {gather.input(1), {match_table(matcher, table), {}}};
  }
  Match& transpose = matcher.take(table, kTranspose);
  const Integers swap = {1, 0};
  const auto order = transpose.attribute<Integers>("perm", swap);
  if (order != swap) transpose.refuse("has perm = {}, not {}", describe(order), describe(swap));
  return {gather.input(1), match_transposed(matcher, transpose.input(0))};
}

bool is_tied(const Weight& table, const Projection& head) {
  const Matrix& head_matrix = *head.linear.weight;
  return table.tensors == head.tensors && table.matrix->columns() == head_matrix.columns() &&
         table.matrix->form().bits == head_matrix.form().bits;
}

Projection match_split(Matcher& matcher, const std::vector<Value>& outputs) {
  Match& split = matcher.take(outputs[0], kSplit);
  const auto parts = static_cast<int64_t>(outputs.size());
  if (split.node().outputs.size() != outputs.size()) {
    split.refuse("has {} outputs, not {}", split.node().outputs.size(), parts);
  }
  for (size_t i = 1; i < outputs.size(); ++i) matcher.expect_same(outputs[i], split.output(i));
  split.expect("axis", 0, {-1, 2});
  split.expect("num_outputs", parts, {parts});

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

std::string describe_fully(const WeightForm& form) {
  return tokenmill::describe(form) + (form.int8_activations ? ", int8 activations" : "");
}

}  // namespace

bool is_projection(const Matcher& matcher, const Value& value) {
  constexpr Op kLastOps[] = {kMatMul, kMatMulBlocks, kAdd, kSplit};
  return std::ranges::any_of(kLastOps, [&](const Op& op) { return matcher.comes_from(value, op); });
}

Projection match_projection(Matcher& matcher, const Value& output) {
  constexpr size_t kOwnBias = 5;
  Value unbiased = output;
  std::optional<Value> bias;
  if (matcher.comes_from(output, kAdd)) {
    Match& add = matcher.take(output, kAdd);
    unbiased = add.input(0);
    bias = add.input(1);
    if (matcher.is_constant(unbiased)) std::swap(unbiased, *bias);
  }
  const bool quantised = matcher.comes_from(unbiased, kMatMulBlocks);
  Match& product = matcher.take(unbiased, quantised ? kMatMulBlocks : kMatMul);
  Weight weight = quantised ? match_block_product(matcher, product)
                            : match_transposed(matcher, product.input(1));
  if (quantised && !bias && product.has_input(kOwnBias)) bias = product.input(kOwnBias);

  const size_t rows = weight.matrix->rows();
  Linear linear{std::move(weight.matrix), bias ? matcher.floats(*bias) : std::vector<float>()};
  if (bias && linear.bias.size() != rows) {
    matcher.refuse(*bias, formatted("has {} biases, not {}", linear.bias.size(), rows));
  }
  return {product.input(0), std::move(linear), {rows}, std::move(weight.tensors)};
}

Projection match_projections(Matcher& matcher, const std::vector<Value>& outputs) {
  if (matcher.comes_from(outputs[0], kSplit)) return match_split(matcher, outputs);
  Projection whole = match_projection(matcher, outputs[0]);
  const WeightForm form = whole.linear.weight->form();
  std::vector<Linear> parts = {whole.linear};
  for (size_t i = 1; i < outputs.size(); ++i) {
    Projection part = match_projection(matcher, outputs[i]);
    matcher.expect_same(part.input, whole.input.name);
    if (part.linear.weight->form() != form) {
      matcher.refuse(formatted("{} is {}, but {}, which has the same input, is {}",
                               describe(*part.input.reader),
                               describe_fully(part.linear.weight->form()),
                               describe(*whole.input.reader), describe_fully(form)));
    }
    whole.widths.push_back(part.widths[0]);
    parts.push_back(std::move(part.linear));
  }
  return {whole.input, stack(parts), std::move(whole.widths), {}};
}

Embedding match_embedding(Matcher& matcher, const Value& output, const Projection& head) {
  const bool quantised =
      matcher.comes_from(output, kGatherBlocks) || matcher.comes_from(output, kSlice);
  const auto [ids, table] =
      quantised ? match_block_lookup(matcher, output) : match_float_lookup(matcher, output);
  if (table.matrix->rows() != head.widths[0]) {
    matcher.refuse(formatted("{} has {} tokens, but the logits have {}", describe(*ids.reader),
                             table.matrix->rows(), head.widths[0]));
  }
  const auto borrowed = [](const Tensor* tensor) { return tensor && tensor->data.borrowed; };
  if (std::ranges::any_of(table.tensors, borrowed)) return {ids, copied_matrix(*table.matrix)};
  return {ids, is_tied(table, head) ? head.linear.weight : table.matrix};
}

MatrixPtr match_table(Matcher& matcher, const Value& value) {
  const Tensor& table = matcher.tensor(value, ElementType::kFloat32, 2);
  return table_matrix(table.data, table.dims[0], table.dims[1]);
}

}  // namespace tokenmill::onnx
