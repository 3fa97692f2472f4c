#include "formats/onnx/products.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/arithmetic.h"
#include "formats/onnx/weights.h"

namespace tokenmill::onnx {
namespace {

// Where the three quantised operators have their scales. Any zero points come next.
constexpr size_t kDequantiseScales = 1;
constexpr size_t kBlockScales = 2;

Weight transposed_weight(const Tensor& tensor) {
  return {
      transposed_matrix(tensor.data, float_type_of(tensor.type), tensor.dims[1], tensor.dims[0]),
      {&tensor}};
}

Value match_transpose(Matcher& matcher, const Value& output) {
  Match& transpose = matcher.take(output, kTranspose);
  const Integers swap = {1, 0};
  const auto order = transpose.attribute<Integers>("perm", swap);
  if (order != swap) transpose.refuse("has perm = {}, not {}", describe(order), describe(swap));
  return transpose.input(0);
}

size_t match_block_size(Match& node) {
  return static_cast<size_t>(node.expect("block_size", {}, {16, 32, 64, 128, 256}));
}

WeightForm match_packed_form(Match& node) {
  return {.bits = static_cast<int>(node.expect("bits", 4, {4, 8})),
          .block_size = match_block_size(node),
          .has_zero_points = node.has_input(kBlockScales + 1)};
}

// The scales and zero points of codes that are packed in bytes. Older builders wrote them flat.
Weight match_packed(Matcher& matcher, Match& node, const Tensor& codes, int64_t columns,
                    WeightForm form) {
  const int64_t rows = codes.dims[0];
  const int64_t blocks = ceil_div(columns, static_cast<int64_t>(form.block_size));
  const auto match_rows = [&](size_t input, const ElementTypes& types, int64_t width) {
    return &matcher.tensor(node.input(input), types, {{rows, width}, {rows * width}});
  };
  const Tensor* scales = match_rows(kBlockScales, matcher.float_types(), blocks);
  const Tensor* zero_points =
      form.has_zero_points
          ? match_rows(kBlockScales + 1, {ElementType::kUint8}, ceil_div(blocks * form.bits, 8))
          : nullptr;
  form.type = float_type_of(scales->type);
  BlockTensors tensors{codes.data, scales->data, zero_points ? zero_points->data : FileBytes{}};
  return {block_matrix(std::move(tensors), rows, columns, form), {&codes, scales, zero_points}};
}

// The scales and zero points of codes that are a plain tensor, whose blocks lie along `axis`.
Weight match_integers(Matcher& matcher, Match& node, const Tensor& codes, size_t axis,
                      size_t scales_input, bool int8_activations) {
  const size_t block_size = match_block_size(node);
  Integers shape = codes.dims;
  shape[axis] = ceil_div(shape[axis], static_cast<int64_t>(block_size));
  const Tensor& scales = matcher.tensor(node.input(scales_input), matcher.float_types(), {shape});
  const Tensor* zero_points =
      node.has_input(scales_input + 1)
          ? &matcher.tensor(node.input(scales_input + 1), {codes.type}, {shape})
          : nullptr;
  const bool is_signed = codes.type == ElementType::kInt4 || codes.type == ElementType::kInt8;
  const WeightForm form{.bits = bits_of(codes.type),
                        .type = float_type_of(scales.type),
                        .block_size = block_size,
                        .has_zero_points = zero_points != nullptr || !is_signed,
                        .int8_activations = int8_activations};
  BlockTensors tensors{codes.data, scales.data, zero_points ? zero_points->data : FileBytes{}};
  return {integer_matrix(std::move(tensors), codes.dims[1 - axis], codes.dims[axis], form,
                         {.is_signed = is_signed, .transposed = axis == 0}),
          {&codes, &scales, zero_points}};
}

// ONNX Runtime turns DequantizeLinear and MatMul into a MatMulNBits, whose accuracy_level is 4
// unless the session says otherwise.
bool fuses_to_int8(const Matcher& matcher) {
  const SessionOptions& session = matcher.config().session_options;
  const auto is_default = [&](const char* name, std::string_view value) {
    const auto entry = session.entries.find(name);
    return entry == session.entries.end() || entry->second == value;
  };
  return matcher.precision() == ElementType::kFloat32 &&
         session.graph_optimization >= GraphOptimization::kExtended &&
         is_default("session.disable_quant_qdq", "0") &&
         is_default("session.qdq_matmulnbits_accuracy_level", "4");
}

// Blocks run along the inputs, which are axis 1 if a Transpose follows.
Weight match_dequantised(Matcher& matcher, const Value& output) {
  const bool transposed = matcher.comes_from(output, kTranspose);
  Match& node = matcher.take(transposed ? match_transpose(matcher, output) : output, kDequantise);
  const int64_t axis = transposed ? 1 : 0;
  node.expect("axis", 1, {axis, axis - 2});
  const ElementTypes types = {ElementType::kInt4, ElementType::kUint4, ElementType::kInt8,
                              ElementType::kUint8};
  const Tensor& codes = matcher.tensor(node.input(0), types, 2);
  return match_integers(matcher, node, codes, axis, kDequantiseScales,
                        !transposed && fuses_to_int8(matcher));
}

Weight match_operand(Matcher& matcher, const Value& value) {
  if (matcher.comes_from_any(value, {kDequantise, kTranspose})) {
    return match_dequantised(matcher, value);
  }
  if (!matcher.is_input(value)) {
    return transposed_weight(matcher.tensor(value, matcher.float_types(), 2));
  }
  Weight weight = transposed_weight(matcher.take_optional_matrix(value));
  weight.input = value.name;
  return weight;
}

Product match_packed_product(Matcher& matcher, Match& node) {
  constexpr int64_t kInt8AccuracyLevel = 4;
  constexpr size_t kBias = 5;
  WeightForm form = match_packed_form(node);
  form.int8_activations = node.expect("accuracy_level", 0, {0, 1, 2, 3, 4}) == kInt8AccuracyLevel;
  node.expect("weight_prepacked", 0, {0});
  const auto rows = static_cast<int64_t>(node.size("N"));
  const auto columns = static_cast<int64_t>(node.size("K"));
  const auto block_size = static_cast<int64_t>(form.block_size);
  const Integers shape = {rows, ceil_div(columns, block_size), block_size * form.bits / 8};
  const Tensor& codes = matcher.tensor(node.input(1), {ElementType::kUint8}, {shape});
  return {node.input(0), match_packed(matcher, node, codes, columns, form),
          node.has_input(kBias) ? std::optional(node.input(kBias)) : std::nullopt};
}

// A table of codes, or the head's codes with each row's blocks joined.
const Tensor& match_embedding_codes(Matcher& matcher, const Value& value) {
  if (!matcher.comes_from(value, kReshape)) {
    return matcher.tensor(value, {ElementType::kUint8, ElementType::kInt4, ElementType::kUint4}, 2);
  }
  Match& reshape = matcher.take(value, kReshape);
  reshape.expect("allowzero", 0, {0, 1});
  const Tensor& codes = matcher.tensor(reshape.input(0), {ElementType::kUint8}, 3);
  matcher.expect_integers(reshape.input(1), 1, {{codes.dims[0], codes.dims[1] * codes.dims[2]}});
  return codes;
}

// The width of rows once a Slice has dropped the padding of their last block.
int64_t match_unpadding(Matcher& matcher, Match& slice, int64_t padded, int64_t block_size) {
  matcher.expect_integers(slice.input(1), 1, {{0}});
  matcher.expect_integers(slice.input(3), 1, {{-1}, {2}});
  const Integers ends = matcher.integers(slice.input(2), 1);
  if (ends.size() != 1 || ends[0] > padded || ends[0] <= padded - block_size) {
    slice.refuse("ends at {}, outside the last block of {} values", describe(ends), padded);
  }
  return ends[0];
}

std::pair<Value, Weight> match_block_lookup(Matcher& matcher, const Value& output) {
  Match* slice = matcher.comes_from(output, kSlice) ? &matcher.take(output, kSlice) : nullptr;
  Match& gather = matcher.take(slice ? slice->input(0) : output, kGatherBlocks);
  gather.expect("gather_axis", 0, {0});
  gather.expect("quantize_axis", 1, {1});
  const Tensor& codes = match_embedding_codes(matcher, gather.input(0));
  if (codes.type != ElementType::kUint8) {
    if (slice != nullptr) slice->refuse("cuts rows that have no padding");
    gather.expect("bits", 4, {4});
    return {gather.input(1), match_integers(matcher, gather, codes, 1, kBlockScales, false)};
  }
  const WeightForm form = match_packed_form(gather);
  const auto block_size = static_cast<int64_t>(form.block_size);
  const int64_t padded = static_cast<int64_t>(codes.count) / codes.dims[0] * 8 / form.bits;
  if (padded % block_size != 0) gather.refuse("has rows of {} values, not whole blocks", padded);
  const int64_t columns = slice ? match_unpadding(matcher, *slice, padded, block_size) : padded;
  return {gather.input(1), match_packed(matcher, gather, codes, columns, form)};
}

std::pair<Value, Weight> match_float_lookup(Matcher& matcher, const Value& output) {
  Match& gather = matcher.take(output, kGather);
  gather.expect("axis", 0, {0});
  const Value table = gather.input(0);
  const bool transposed = matcher.comes_from(table, kTranspose);
  const Tensor& values = matcher.tensor(transposed ? match_transpose(matcher, table) : table,
                                        matcher.float_types(), 2);
  return {gather.input(1),
          transposed ? transposed_weight(values) : Weight{table_matrix(values), {}}};
}

bool is_tied(const Weight& table, const Weight& head) {
  WeightForm form = head.matrix->form();
  form.int8_activations = false;
  return !table.tensors.empty() && table.tensors == head.tensors && table.matrix->form() == form &&
         table.matrix->columns() == head.matrix->columns();
}

}  // namespace

bool is_product(const Matcher& matcher, const Value& value) {
  return matcher.comes_from_any(value, {kMatMul, kMatMulBlocks});
}

Product match_product(Matcher& matcher, const Value& output) {
  if (matcher.comes_from(output, kMatMulBlocks)) {
    return match_packed_product(matcher, matcher.take(output, kMatMulBlocks));
  }
  Match& node = matcher.take(output, kMatMul);
  return {node.input(0), match_operand(matcher, node.input(1)), std::nullopt};
}

bool is_embedding(const Matcher& matcher, const Value& value) {
  return matcher.comes_from_any(value, {kGather, kGatherBlocks, kSlice});
}

Embedding match_embedding(Matcher& matcher, const Value& output, const Weight& head) {
  const auto [ids, table] = matcher.comes_from_any(output, {kGatherBlocks, kSlice})
                                ? match_block_lookup(matcher, output)
                                : match_float_lookup(matcher, output);
  if (table.matrix->rows() != head.matrix->rows()) {
    matcher.refuse(formatted("{} has {} tokens, but the logits have {}", describe(*ids.reader),
                             table.matrix->rows(), head.matrix->rows()));
  }
  const auto borrowed = [](const Tensor* tensor) { return tensor && tensor->data.borrowed; };
  if (std::ranges::any_of(table.tensors, borrowed)) return {ids, copied_matrix(*table.matrix)};
  return {ids, is_tied(table, head) ? head.matrix : table.matrix};
}

}  // namespace tokenmill::onnx
