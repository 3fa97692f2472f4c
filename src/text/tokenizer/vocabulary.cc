#include "text/tokenizer/vocabulary.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"

namespace tokenmill::tokenizer {

namespace {

size_t count_of(const Field& tokens) {
  const size_t count = tokens.is_array() ? tokens.item_count() : tokens.member_count();
  if (count == 0) fail("the vocabulary is empty");
  if (count > kMaxTokenId)
    fail("the vocabulary has {} tokens, and the limit is {}", count, kMaxTokenId);
  return count;
}

}  // namespace

Vocabulary::Vocabulary(const Field& tokens)
    : token_count_(count_of(tokens)), slots_(2 * token_count_ + 1) {
  std::vector<Slot> entries;
  entries.reserve(token_count_);
  extents_.reserve(token_count_);
  const bool is_list = tokens.is_array();
  if (is_list) {
    tokens.for_each_item([&](const Field& entry) {
      entries.push_back(store(entry.item(0).string(), static_cast<int32_t>(entries.size())));
    });
  } else {
    tokens.for_each_member(
        [&](const Field& id) { entries.push_back(store(id.name(), id.token_id())); });
  }
  constexpr size_t kAhead = 16;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i + kAhead < entries.size()) slots_.prefetch(entries[i + kAhead].hash);
    const std::string_view text = spelling(entries[i].id);
    Slot& slot = slots_[slot_of(text, entries[i].hash)];
    if (slot.id != kFree && !is_list) fail("the vocabulary has \"{}\" twice", text);
    slot = entries[i];
  }
}

Vocabulary::Slot Vocabulary::store(std::string_view text, int32_t id) {
  if (const std::string_view other = spelling(id); !other.empty()) {
    fail("the tokens \"{}\" and \"{}\" both have the id {}", other, text, id);
  }
  if (static_cast<size_t>(id) >= extents_.size()) extents_.resize(id + 1);
  extents_[id] = {static_cast<uint32_t>(spellings_.size()), static_cast<uint32_t>(text.size())};
  spellings_ += text;
  longest_ = std::max(longest_, text.size());
  return {hash_of(text), id};
}

void Vocabulary::prefetch(std::span<const std::string_view> spellings) const {
  std::vector<Slot> found(spellings.size());
  for (size_t i = 0; i < found.size(); ++i) slots_.prefetch(found[i].hash = hash_of(spellings[i]));
  for (Slot& wanted : found) {
    size_t i = slots_.first(wanted.hash);
    while (slots_[i].id != kFree && slots_[i].hash != wanted.hash) i = slots_.next(i);
    wanted.id = std::max(slots_[i].id, 0);
    __builtin_prefetch(&extents_[wanted.id]);
  }
  for (const Slot& slot : found) __builtin_prefetch(spelling(slot.id).data());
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
