#include "formats/onnx/tensor.h"

#include <algorithm>
#include <optional>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/strings.h"

namespace tokenmill::onnx {
namespace {

struct TypeFacts {
  ElementType type;
  std::string_view name;
  int bits;
};

constexpr TypeFacts kTypes[] = {
    {ElementType::kFloat32, "fp32", 32}, {ElementType::kUint8, "uint8", 8},
    {ElementType::kInt32, "int32", 32},  {ElementType::kInt64, "int64", 64},
    {ElementType::kFloat16, "fp16", 16}, {ElementType::kBFloat16, "bf16", 16},
    {ElementType::kUint4, "uint4", 4},   {ElementType::kInt4, "int4", 4},
    {ElementType::kInt8, "int8", 8}};

// More than any file holds, and few enough that their size in bits does not overflow.
constexpr size_t kMaxCount = size_t{1} << 48;

const TypeFacts* facts_of(ElementType type) {
  const auto* found = std::ranges::find(kTypes, type, &TypeFacts::type);
  return found == std::end(kTypes) ? nullptr : found;
}

std::optional<size_t> size_in_bytes(const Tensor& tensor) {
  const TypeFacts* facts = facts_of(tensor.type);
  if (facts == nullptr) return std::nullopt;
  return ceil_div(tensor.count * facts->bits, 8);
}

std::optional<size_t> product_of(const Integers& dims) {
  size_t product = 1;
  for (const int64_t dim : dims) {
    const auto size = static_cast<size_t>(dim);
    if (size > kMaxCount / std::max<size_t>(product, 1)) return std::nullopt;
    product *= size;
  }
  return product;
}

std::pair<std::string_view, std::string_view> read_entry(WireReader message) {
  enum { kKey = 1, kValue = 2 };
  std::pair<std::string_view, std::string_view> entry;
  while (message.next()) {
    if (message.field() == kKey) entry.first = message.text();
    if (message.field() == kValue) entry.second = message.text();
  }
  return entry;
}

}  // namespace

std::string name_of(ElementType type) {
  const TypeFacts* facts = facts_of(type);
  return facts ? std::string(facts->name) : formatted("ONNX type {}", static_cast<int64_t>(type));
}

int bits_of(ElementType type) { return facts_of(type)->bits; }

FloatType float_type_of(ElementType type) {
  if (type == ElementType::kFloat32) return FloatType::kFloat32;
  return type == ElementType::kFloat16 ? FloatType::kFloat16 : FloatType::kBFloat16;
}

std::string describe(const Integers& values) {
  constexpr size_t kMaxShown = 8;
  std::string text = "[";
  for (size_t i = 0; i < std::min(values.size(), kMaxShown); ++i) {
    text += formatted("{}{}", i == 0 ? "" : ", ", values[i]);
  }
  return text + (values.size() > kMaxShown ? ", ...]" : "]");
}

Tensor TensorReader::read(WireReader message) {
  enum { kDims = 1, kType = 2, kFloats = 4, kInt64s = 7, kName = 8, kRaw = 9 };
  enum { kExternalEntry = 13, kIsExternal = 14 };
  Tensor tensor;
  Entries entries;
  bool external = false;
  std::span<const std::byte> packed_floats;
  while (message.next()) {
    const uint64_t field = message.field();
    if (field == kDims) message.append_integers(tensor.dims);
    if (field == kType) tensor.type = ElementType{message.integer()};
    if (field == kFloats && message.has_bytes()) packed_floats = message.bytes();
    if (field == kInt64s) message.append_integers(tensor.listed_integers);
    if (field == kName) tensor.name = message.text();
    if (field == kRaw) tensor.data = model_.contents.with(message.bytes());
    if (field == kIsExternal) external = message.integer() == 1;
    if (field == kExternalEntry) {
      const auto [key, value] = read_entry(message.message());
      entries[key] = value;
    }
  }

  const std::optional<size_t> count = product_of(tensor.dims);
  if (!count) fail_as_damaged(tensor, formatted("has the shape {}", describe(tensor.dims)));
  tensor.count = *count;
  if (external) {
    tensor.data = find_external(tensor, entries);
  } else if (!tensor.data && tensor.type == ElementType::kFloat32 && !packed_floats.empty()) {
    tensor.data = model_.contents.with(packed_floats);  // these are the same bytes as raw data
  }
  const std::optional<size_t> size = size_in_bytes(tensor);
  if (tensor.data && size && *size != tensor.data.bytes.size()) {
    fail_as_damaged(tensor, formatted("has {} bytes, and {} {} needs {}", tensor.data.bytes.size(),
                                      name_of(tensor.type), describe(tensor.dims), *size));
  }
  return tensor;
}

FileBytes TensorReader::find_external(const Tensor& tensor, const Entries& entries) {
  const auto number = [&](std::string_view key, size_t otherwise) {
    const auto entry = entries.find(key);
    if (entry == entries.end()) return otherwise;
    if (const auto value = whole_number<size_t>(entry->second)) return *value;
    fail_as_damaged(tensor, formatted("has the {} {}", key, in_quotes(entry->second)));
  };
  const size_t offset = number("offset", 0);
  const size_t length = number("length", size_in_bytes(tensor).value_or(0));
  const auto location = entries.find("location");
  if (location == entries.end()) fail_as_damaged(tensor, "is in another file, and names none");

  File& file = data_files_[location->second];
  if (!file.contents) file = open_weights(model_, location->second, model_data_);
  return tensor_bytes(file, tensor.name, offset, length);
}

void TensorReader::fail_as_damaged(const Tensor& tensor, std::string_view reason) const {
  fail("{} is damaged: tensor {} {}", model_.name(), in_quotes(tensor.name), reason);
}

}  // namespace tokenmill::onnx
