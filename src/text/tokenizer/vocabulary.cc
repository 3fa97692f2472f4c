#include "text/tokenizer/vocabulary.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/error.h"

namespace tokenmill::tokenizer {

Vocabulary::Vocabulary(size_t token_count)
    : token_count_(token_count), slots_(std::bit_ceil(2 * token_count + 1)) {
  if (token_count == 0) fail("the vocabulary is empty");
  if (token_count > kMaxTokenId) {
    fail("the vocabulary has {} tokens, and the limit is {}", token_count, kMaxTokenId);
  }
  extents_.reserve(token_count);
}

Vocabulary::Vocabulary(const Field& tokens) : Vocabulary(tokens.member_count()) {
  tokens.for_each_member([this](const Field& token) {
    const std::string_view text = token.name();
    const int32_t id = token.token_id();
    if (find(text)) fail("the vocabulary has \"{}\" twice", text);
    if (const std::string_view other = spelling(id); !other.empty() || find("") == id) {
      fail("the tokens \"{}\" and \"{}\" both have the id {}", other, text, id);
    }
    add(text, id);
  });
}

void Vocabulary::add(std::string_view text, int32_t id) {
  const uint32_t hash = hash_of(text);
  slots_[slot_of(text, hash)] = {hash, id};
  if (static_cast<size_t>(id) >= extents_.size()) extents_.resize(id + 1);
  extents_[id] = {static_cast<uint32_t>(spellings_.size()), static_cast<uint32_t>(text.size())};
  spellings_ += text;
  longest_ = std::max(longest_, text.size());
}

void Vocabulary::require_short_tokens() const {
  constexpr size_t kMaxBytes = 1024;
  if (longest_ > kMaxBytes) fail("a token has {} bytes, and the limit is {}", longest_, kMaxBytes);
}

int32_t Vocabulary::required(std::string_view spelling, std::string_view user) const {
  const std::optional<int32_t> id = find(spelling);
  if (!id) fail("{} needs the token \"{}\", which the vocabulary lacks", user, spelling);
  return *id;
}

ByteTokens::ByteTokens(const Vocabulary& vocabulary) {
  for (size_t i = 0; i < ids_.size(); ++i) ids_[i] = vocabulary.find(formatted("<0x{:02X}>", i));
}

std::optional<char> ByteTokens::byte_of(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return {};
  unsigned char byte = 0;
  const char* end = &spelling.back();
  if (std::from_chars(end - 2, end, byte, 16).ptr != end) return {};
  return static_cast<char>(byte);
}

bool ByteTokens::append(std::string_view bytes, std::vector<int32_t>& ids) const {
  if (!std::ranges::all_of(bytes, [this](char byte) { return has(byte); })) return false;
  for (const unsigned char byte : bytes) ids.push_back(*ids_[byte]);
  return true;
}

}  // namespace tokenmill::tokenizer
