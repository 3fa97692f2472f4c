#include "base/onnx_storage.h"

#include "base/protobuf.h"
#include "base/strings.h"

// The field numbers in this file are those of onnx.proto.
namespace tokenmill {
namespace {

using Bytes = std::span<const std::byte>;
using protobuf::Damage;
using protobuf::Field;

enum Message { kModel, kFunction, kGraph, kNode, kAttribute, kSparseTensor, kTensor };

struct Nesting {
  Message outer;
  uint64_t field;
  Message inner;
};

// Every way from a model down to a tensor.
constexpr Nesting kNestings[] = {
    {kModel, 7, kGraph},
    {kModel, 25, kFunction},
    {kFunction, 7, kNode},
    {kFunction, 11, kAttribute},
    {kGraph, 1, kNode},
    {kGraph, 5, kTensor},
    {kGraph, 15, kSparseTensor},
    {kNode, 5, kAttribute},
    {kAttribute, 5, kTensor},
    {kAttribute, 6, kGraph},
    {kAttribute, 10, kTensor},
    {kAttribute, 11, kGraph},
    {kAttribute, 22, kSparseTensor},
    {kAttribute, 23, kSparseTensor},
    {kSparseTensor, 1, kTensor},
    {kSparseTensor, 2, kTensor},
};
constexpr int kMaxDepth = 100;  // protobuf's own limit

// Visits the fields that hold text or a message.
template <class Visit>
void for_each_field(Bytes message, const Visit& visit) {
  while (!message.empty()) {
    const Field field = protobuf::take_field(message);
    if (field.type == protobuf::kDelimited) visit(field);
  }
}

uint64_t number_in(std::string_view text) {
  if (const auto number = whole_number<uint64_t>(text)) return *number;
  throw Damage("not a number");
}

void read_entry(Bytes entry, ExternalTensor& tensor) {
  enum { kKey = 1, kValue = 2 };
  std::string_view key;
  std::string_view value;
  for_each_field(entry, [&](const Field& field) {
    if (field.number == kKey) key = field.text();
    if (field.number == kValue) value = field.text();
  });
  if (key == "offset") tensor.offset = number_in(value);
  if (key == "length") tensor.length = number_in(value);
  if (key != "location") return;
  // Of two locations, readers differ in which they take.
  if (value.empty() || !tensor.location.empty()) throw Damage("not exactly one location");
  tensor.location = value;
}

void read_tensor(Bytes message, OnnxStorage& storage) {
  enum { kName = 8, kExternalEntry = 13 };
  ExternalTensor tensor;
  for_each_field(message, [&](const Field& field) {
    if (field.number == kName) tensor.name = field.text();
    if (field.number == kExternalEntry) read_entry(field.bytes, tensor);
  });
  if (!tensor.location.empty()) storage.external.push_back(tensor);
}

void note_product(Bytes node, OnnxStorage& storage) {
  enum { kInput = 1, kOpType = 4 };
  std::string_view op;
  std::string_view second_input;
  size_t inputs = 0;
  for_each_field(node, [&](const Field& field) {
    if (field.number == kOpType) op = field.text();
    if (field.number == kInput && ++inputs == 2) second_input = field.text();
  });
  if (op == "MatMul" || op == "Gemm" || op == "MatMulNBits") {
    storage.multiplied.insert(second_input);
  }
}

void collect(Message message, Bytes bytes, int depth, OnnxStorage& storage) {
  if (message == kTensor) return read_tensor(bytes, storage);
  if (message == kNode) note_product(bytes, storage);
  if (depth > kMaxDepth) throw Damage("nested too deep");
  for_each_field(bytes, [&](const Field& field) {
    for (const Nesting& nesting : kNestings) {
      if (nesting.outer != message || nesting.field != field.number) continue;
      collect(nesting.inner, field.bytes, depth + 1, storage);
    }
  });
}

}  // namespace

std::optional<OnnxStorage> read_onnx_storage(Bytes model) {
  OnnxStorage storage;
  try {
    collect(kModel, model, 0, storage);
  } catch (const Damage&) {
    return std::nullopt;
  }
  return storage;
}

}  // namespace tokenmill
