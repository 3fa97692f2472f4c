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

template <class Value>
Value WireReader::take(Value (*take_from)(std::span<const std::byte>&)) {
  try {
    const Value value = take_from(rest_);
    count_value();
    return value;
  } catch (const protobuf::Damage& damage) {
    fail_as_damaged(damage.what());
  }
}

bool WireReader::next() {
  if (rest_.empty()) return false;
  field_ = take(protobuf::take_field);
  return true;
}

int64_t WireReader::integer() const {
  expect(protobuf::kVarint);
  return static_cast<int64_t>(field_.varint);
}

float WireReader::real() const {
  expect(protobuf::kFixed32);
  float value = 0;
  std::memcpy(&value, field_.bytes.data(), sizeof value);
  return value;
}

std::span<const std::byte> WireReader::bytes() const {
  expect(protobuf::kDelimited);
  return field_.bytes;
}

std::string_view WireReader::text() const {
  expect(protobuf::kDelimited);
  return field_.text();
}

WireReader WireReader::message() const {
  WireReader nested = *this;
  nested.rest_ = bytes();
  return nested;
}

void WireReader::append_integers(std::vector<int64_t>& values) const {
  if (!has_bytes()) return values.push_back(integer());
  for (WireReader packed = message(); !packed.rest_.empty();) {
    values.push_back(static_cast<int64_t>(packed.take(protobuf::take_varint)));
  }
}

void WireReader::expect(protobuf::WireType type) const {
  if (field_.type == type) return;
  fail_as_damaged(
      formatted("field {} has wire type {}, not {}", field_.number, int{field_.type}, int{type}));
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
