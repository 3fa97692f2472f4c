#include "text/tokenizer/utf8.h"

#include <utf8proc.h>

#include <array>
#include <cstdint>
#include <cstring>

namespace tokenmill::utf8 {
namespace {

struct Sequence {
  size_t needed;   // The bytes that a character with this lead has, or 0 if it leads none.
  size_t present;  // How many of them are there and in range. The lead always counts.
};

Sequence first_sequence(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {1, 1};
  if (lead < 0xC2 || lead > 0xF4) return {0, 1};
  Sequence sequence{lead < 0xE0 ? 2U : lead < 0xF0 ? 3U : 4U, 1};
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  int lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (; sequence.present < sequence.needed && sequence.present < bytes.size();
       ++sequence.present) {
    const auto byte = static_cast<unsigned char>(bytes[sequence.present]);
    if (byte < lowest || byte > highest) break;
    lowest = 0x80;
    highest = 0xBF;
  }
  return sequence;
}

}  // namespace

void append(char32_t code, std::string& text) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
}

size_t ascii_size(std::string_view bytes) {
  size_t size = 0;
  for (uint64_t eight = 0; size + sizeof eight <= bytes.size(); size += sizeof eight) {
    std::memcpy(&eight, bytes.data() + size, sizeof eight);
    if ((eight & 0x8080808080808080) != 0) break;
  }
  while (size < bytes.size() && (bytes[size] & 0x80) == 0) ++size;
  return size;
}

size_t valid_size(std::string_view bytes) {
  size_t size = 0;
  while ((size += ascii_size(bytes.substr(size))) < bytes.size()) {
    const auto [needed, present] = first_sequence({bytes.begin() + size, bytes.end()});
    if (present != needed) break;
    size += present;
  }
  return size;
}

std::string_view append_repaired(std::string_view bytes, std::string& text, Repair repair) {
  while (true) {
    const size_t valid = valid_size(bytes);
    text += bytes.substr(0, valid);
    bytes.remove_prefix(valid);
    if (bytes.empty()) return bytes;
    const auto [needed, present] = first_sequence(bytes);
    if (needed != 0 && present == bytes.size()) return bytes;
    text += kReplacement;
    bytes.remove_prefix(repair == Repair::kByRun ? present : 1);
  }
}

}  // namespace tokenmill::utf8
