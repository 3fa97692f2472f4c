#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/error.h"

// Protobuf's wire format, read in place. Each function takes its value off the front of `rest`.
namespace tokenmill::protobuf {

// Its message says what is wrong where `rest` now starts.
class Damage : public Error {
 public:
  using Error::Error;
};

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Field {
  uint32_t number = 0;
  WireType type = kVarint;
  uint64_t varint = 0;
  std::span<const std::byte> bytes = {};  // of the other types

  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
};

uint64_t take_varint(std::span<const std::byte>& rest);
Field take_field(std::span<const std::byte>& rest);

}  // namespace tokenmill::protobuf
