#include "cli/hub/external_data.h"

#include <cstdint>
#include <string_view>

#include "base/os/mapped_file.h"

namespace tokenmill::cli {
namespace {

enum Message { kModel, kFunction, kGraph, kNode, kAttribute, kSparseTensor, kTensor, kEntry };

struct Nesting {
  Message outer;
  uint64_t field;
  Message inner;
};

// Every way from a ModelProto down to an entry of a tensor's external_data, by onnx.proto.
constexpr Nesting kNestings[] = {
    {kModel, 7, kGraph},         {kModel, 25, kFunction},     {kFunction, 7, kNode},
    {kGraph, 1, kNode},          {kGraph, 5, kTensor},        {kGraph, 15, kSparseTensor},
    {kNode, 5, kAttribute},      {kAttribute, 5, kTensor},    {kAttribute, 6, kGraph},
    {kAttribute, 10, kTensor},   {kAttribute, 11, kGraph},    {kAttribute, 22, kSparseTensor},
    {kSparseTensor, 1, kTensor}, {kSparseTensor, 2, kTensor}, {kTensor, 13, kEntry},
};
constexpr uint64_t kKeyField = 1;
constexpr uint64_t kValueField = 2;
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

// False if the bytes are no such message.
bool collect(Message message, std::string_view bytes, int depth, std::set<std::string>& files) {
  if (depth > kMaxDepth) return false;
  std::string_view entry_key;
  std::string_view entry_value;
  while (!bytes.empty()) {
    const auto tag = take_varint(bytes);
    const auto value = tag ? take_value(bytes, *tag & 7) : std::nullopt;
    const uint64_t field = tag.value_or(0) >> 3;
    if (!value || field == 0) return false;
    if (field == kKeyField) entry_key = *value;
    if (field == kValueField) entry_value = *value;
    for (const Nesting& nesting : kNestings) {
      if (nesting.outer != message || nesting.field != field) continue;
      if (!collect(nesting.inner, *value, depth + 1, files)) return false;
    }
  }
  if (message == kEntry && entry_key == "location") files.emplace(entry_value);
  return true;
}

}  // namespace

std::optional<std::set<std::string>> external_data_files(const std::filesystem::path& graph) {
  const MappedFile file(graph);
  const std::string_view bytes(reinterpret_cast<const char*>(file.bytes().data()),
                               file.bytes().size());
  std::set<std::string> files;
  if (!collect(kModel, bytes, 0, files)) return std::nullopt;
  return files;
}

}  // namespace tokenmill::cli
