#include "formats/onnx/wire.h"

#include <bit>
#include <cstring>

#include "base/error.h"

namespace tokenmill::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are used as the file has them");

// Two bytes of a file can become a node of over a hundred in memory, so their number is limited.
// A decoder has a few hundred values a layer.
constexpr size_t kMaxValues = size_t{1} << 21;

}  // namespace

WireReader::WireReader(const File& file)
    : file_(&file), values_read_(std::make_shared<size_t>()), rest_(file.contents.bytes) {
  if (rest_.empty()) fail("{} is empty", file.name());
}

bool WireReader::next() {
  if (rest_.empty()) return false;
  const uint64_t tag = read_varint();
  field_ = tag >> 3;
  type_ = tag & 7;
  if (field_ == 0) fail_as_damaged("a field has the number 0");
  switch (type_) {
    case kVarint:
      varint_ = read_varint();
      break;
    case kFixed64:
      payload_ = read_bytes(8);
      break;
    case kLengthDelimited:
      payload_ = read_bytes(read_varint());
      break;
    case kFixed32:
      payload_ = read_bytes(4);
      break;
    default:
      fail_as_damaged(formatted("a field has the unknown wire type {}", type_));
  }
  count_value();
  return true;
}

int64_t WireReader::integer() const {
  expect(kVarint);
  return static_cast<int64_t>(varint_);
}

float WireReader::real() const {
  expect(kFixed32);
  float value = 0;
  std::memcpy(&value, payload_.data(), sizeof value);
  return value;
}

std::span<const std::byte> WireReader::bytes() const {
  expect(kLengthDelimited);
  return payload_;
}

std::string_view WireReader::text() const {
  return {reinterpret_cast<const char*>(bytes().data()), bytes().size()};
}

WireReader WireReader::message() const {
  WireReader nested = *this;
  nested.rest_ = bytes();
  return nested;
}

void WireReader::append_integers(std::vector<int64_t>& values) const {
  if (!has_bytes()) return values.push_back(integer());
  for (WireReader packed = message(); !packed.rest_.empty(); count_value()) {
    values.push_back(static_cast<int64_t>(packed.read_varint()));
  }
}

uint64_t WireReader::read_varint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = std::to_integer<uint64_t>(read_bytes(1)[0]);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  fail_as_damaged("a number is longer than 10 bytes");
}

std::span<const std::byte> WireReader::read_bytes(uint64_t count) {
  if (count > rest_.size()) {
    fail_as_damaged(formatted("a field needs {} bytes, and {} are left", count, rest_.size()));
  }
  const auto taken = rest_.first(count);
  rest_ = rest_.subspan(count);
  return taken;
}

void WireReader::expect(WireType type) const {
  if (type_ == type) return;
  fail_as_damaged(formatted("field {} has wire type {}, not {}", field_, type_, int{type}));
}

void WireReader::count_value() const {
  if (++*values_read_ <= kMaxValues) return;
  throw Unsupported(formatted("{}: the graph has more than {} fields", file_->name(), kMaxValues));
}

void WireReader::fail_as_damaged(std::string_view reason) const {
  fail("{} is cut off, damaged or not an ONNX file: at byte {}, {}", file_->name(),
       rest_.data() - file_->contents.bytes.data(), reason);
}

std::string in_quotes(std::string_view name) {
  constexpr size_t kMaxShown = 200;
  std::string shown = "\"";
  for (const unsigned char byte : name.substr(0, kMaxShown)) {
    const bool printable = byte >= ' ' && byte <= '~';
    shown += printable ? std::string(1, static_cast<char>(byte)) : formatted("\\x{:02x}", byte);
  }
  return shown + (name.size() > kMaxShown ? "...\"" : "\"");
}

}  // namespace tokenmill::onnx
