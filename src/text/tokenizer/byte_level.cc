#include "text/tokenizer/byte_level.h"

#include <array>
#include <cstdint>

#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer::byte_level {
namespace {

// Visible Latin-1 characters stand for themselves, and the others take U+0100 onwards in order.
constexpr auto kCodeOfByte = [] {
  std::array<char16_t, 256> codes{};
  char16_t spare = 0x100;
  for (char16_t byte = 0; byte < 0x100; ++byte) {
    const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    codes[byte] = visible ? byte : spare++;
  }
  return codes;
}();

constexpr auto kByteOfCode = [] {
  std::array<int16_t, kCodeOfByte[0xAD] + 1> bytes{};
  bytes.fill(-1);
  for (int16_t byte = 0; byte < 0x100; ++byte) bytes[kCodeOfByte[byte]] = byte;
  return bytes;
}();

}  // namespace

std::string_view spell(std::string_view bytes, std::string& buffer) {
  if (buffer.size() < 2 * bytes.size()) buffer.resize(2 * bytes.size());
  char* end = buffer.data();
  for (const unsigned char byte : bytes) {
    const char16_t code = kCodeOfByte[byte];
    // Always writing two bytes avoids a branch that each space would mispredict.
    end[0] = static_cast<char>(code < 0x80 ? code : 0xC0 | code >> 6);
    end[1] = static_cast<char>(0x80 | (code & 0x3F));
    end += code < 0x80 ? 1 : 2;
  }
  return {buffer.data(), end};
}

void append_bytes(std::string_view spelling, std::string& bytes) {
  const size_t start = bytes.size();
  for (size_t i = 0; i < spelling.size();) {
    const auto [code, size] = utf8::at(spelling, i);
    if (code >= kByteOfCode.size() || kByteOfCode[code] < 0) {
      bytes.resize(start);
      bytes += spelling;
      return;
    }
    bytes += static_cast<char>(kByteOfCode[code]);
    i += size;
  }
}

}  // namespace tokenmill::tokenizer::byte_level
