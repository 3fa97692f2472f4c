#include "base/protobuf.h"

namespace tokenmill::protobuf {
namespace {

std::span<const std::byte> take_bytes(std::span<const std::byte>& rest, uint64_t count) {
  if (count > rest.size()) {
    throw Damage(formatted("a field needs {} bytes, and {} are left", count, rest.size()));
  }
  const auto taken = rest.first(count);
  rest = rest.subspan(count);
  return taken;
}

}  // namespace

uint64_t take_varint(std::span<const std::byte>& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = std::to_integer<uint64_t>(take_bytes(rest, 1)[0]);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  throw Damage("a number is longer than 10 bytes");
}

Field take_field(std::span<const std::byte>& rest) {
  const uint64_t tag = take_varint(rest);
  // Protobuf would drop a tag's high bits, and so see a field that we did not.
  if (tag >> 3 == 0 || tag > UINT32_MAX) {
    throw Damage(formatted("a field has the number {}", tag >> 3));
  }
  const auto number = static_cast<uint32_t>(tag >> 3);
  switch (tag & 7) {
    case kVarint:
      return {number, kVarint, take_varint(rest)};
    case kFixed64:
      return {number, kFixed64, 0, take_bytes(rest, 8)};
    case kDelimited:
      return {number, kDelimited, 0, take_bytes(rest, take_varint(rest))};
    case kFixed32:
      return {number, kFixed32, 0, take_bytes(rest, 4)};
    default:
      throw Damage(formatted("a field has the unknown wire type {}", tag & 7));
  }
}

}  // namespace tokenmill::protobuf
