#include "base/onnx_storage.h"

#include <charconv>
#include <utility>

// The field numbers in this file are those of onnx.proto.
namespace tokenmill {
namespace {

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

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

std::optional<uint64_t> take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

// The bytes of a field's value, which for a varint are not kept.
std::optional<std::string_view> take_value(std::string_view& bytes, uint64_t wire_type) {
  std::optional<uint64_t> size;
  if (wire_type == kVarint && take_varint(bytes)) size = 0;
  if (wire_type == kFixed64) size = 8;
  if (wire_type == kDelimited) size = take_varint(bytes);
  if (wire_type == kFixed32) size = 4;
  if (!size || *size > bytes.size()) return std::nullopt;
  const std::string_view value = bytes.substr(0, *size);
  bytes.remove_prefix(*size);
  return value;
}

// Visits the fields that hold text or a message. False if the bytes are damaged, or a visit is.
template <class Visit>
bool for_each_field(std::string_view bytes, const Visit& visit) {
  while (!bytes.empty()) {
    const uint64_t tag = take_varint(bytes).value_or(0);
    const auto value = take_value(bytes, tag & 7);
    // Protobuf would drop a tag's high bits, and so see a field that we did not.
    if (!value || tag >> 3 == 0 || tag > UINT32_MAX) return false;
    if ((tag & 7) == kDelimited && !visit(tag >> 3, *value)) return false;
  }
  return true;
}

bool read_number(std::string_view text, uint64_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

bool read_entry(std::string_view bytes, ExternalTensor& tensor) {
  enum { kKey = 1, kValue = 2 };
  std::string_view key;
  std::string_view value;
  const bool whole = for_each_field(bytes, [&](uint64_t field, std::string_view text) {
    if (field == kKey) key = text;
    if (field == kValue) value = text;
    return true;
  });
  if (!whole) return false;
  // Of two locations, readers differ in which they take.
  if (key == "location") return std::exchange(tensor.location, value).empty() && !value.empty();
  if (key == "offset") return read_number(value, tensor.offset);
  return key != "length" || read_number(value, tensor.length);
}

bool read_tensor(std::string_view bytes, OnnxStorage& storage) {
  enum { kName = 8, kExternalEntry = 13 };
  ExternalTensor tensor;
  const bool whole = for_each_field(bytes, [&](uint64_t field, std::string_view value) {
    if (field == kName) tensor.name = value;
    return field != kExternalEntry || read_entry(value, tensor);
  });
  if (!tensor.location.empty()) storage.external.push_back(tensor);
  return whole;
}

void note_product(std::string_view node, OnnxStorage& storage) {
  enum { kInput = 1, kOpType = 4 };
  std::string_view op;
  std::string_view second_input;
  size_t inputs = 0;
  for_each_field(node, [&](uint64_t field, std::string_view text) {
    if (field == kOpType) op = text;
    if (field == kInput && ++inputs == 2) second_input = text;
    return true;
  });
  if (op == "MatMul" || op == "Gemm" || op == "MatMulNBits") {
    storage.multiplied.insert(second_input);
  }
}

bool collect(Message message, std::string_view bytes, int depth, OnnxStorage& storage) {
  if (message == kTensor) return read_tensor(bytes, storage);
  if (message == kNode) note_product(bytes, storage);
  return depth <= kMaxDepth && for_each_field(bytes, [&](uint64_t field, std::string_view value) {
           for (const Nesting& nesting : kNestings) {
             if (nesting.outer != message || nesting.field != field) continue;
             return collect(nesting.inner, value, depth + 1, storage);
           }
           return true;
         });
}

}  // namespace

std::optional<OnnxStorage> read_onnx_storage(std::span<const std::byte> model) {
  const std::string_view bytes(reinterpret_cast<const char*>(model.data()), model.size());
  OnnxStorage storage;
  if (!collect(kModel, bytes, 0, storage)) return std::nullopt;
  return storage;
}

}  // namespace tokenmill
