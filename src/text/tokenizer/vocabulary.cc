#include "text/tokenizer/vocabulary.h"

#include <bit>

#include "base/error.h"

namespace tokenmill::tokenizer {

Vocabulary::Vocabulary(const Field& tokens)
    : token_count_(tokens.member_count()), slots_(std::bit_ceil(2 * token_count_ + 1)) {
  if (token_count_ == 0) fail("the vocabulary is empty");
  extents_.reserve(token_count_);
  tokens.for_each_member([this](const Field& token) { add(token.name(), token.token_id()); });
}

void Vocabulary::add(std::string_view text, int32_t id) {
  const uint32_t hash = hash_of(text);
  Slot& slot = slots_[slot_of(text, hash)];
  if (slot.id != kFree) fail("the vocabulary has \"{}\" twice", text);
  if (const std::string_view other = spelling(id); !other.empty() || find("") == id) {
    fail("the tokens \"{}\" and \"{}\" both have the id {}", other, text, id);
  }
  slot = {hash, id};
  if (static_cast<size_t>(id) >= extents_.size()) extents_.resize(id + 1);
  extents_[id] = {static_cast<uint32_t>(spellings_.size()), static_cast<uint32_t>(text.size())};
  spellings_ += text;
}

}  // namespace tokenmill::tokenizer
