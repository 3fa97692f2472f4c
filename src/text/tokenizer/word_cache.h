#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "text/tokenizer/hashing.h"

namespace tokenmill::tokenizer {

// The ids of words that came before, which in most text is nine in ten. A word has one slot, and
// pushes out any other that was there, so no text can make a search slow. For one thread at a time.
class WordCache {
 public:
  // Appends the word's ids. If they are not known, `encode()` must append them.
  template <class Encode>
  void append(std::string_view word, std::vector<int32_t>& ids, const Encode& encode) {
    if (word.size() > kMaxWordBytes) return encode();
    uint32_t& slot = slots_[hash_of(word) % kSlots];
    const int32_t* record = &records_[slot];
    const std::span known(record + kHeader, record[1]);
    if (static_cast<size_t>(record[0]) == word.size() &&
        std::memcmp(known.data() + known.size(), word.data(), word.size()) == 0) {
      for (const int32_t id : known) ids.push_back(id);
      return;
    }
    const size_t start = ids.size();
    encode();
    slot = add(word, std::span(ids).subspan(start));
  }

 private:
  // 2.5 MiB at most, which holds some 70,000 words.
  static constexpr size_t kSlots = size_t{1} << 17;
  static constexpr size_t kCapacity = size_t{1} << 19;
  static constexpr size_t kMaxWordBytes = 256;
  static constexpr size_t kHeader = 2;

  uint32_t add(std::string_view word, std::span<const int32_t> ids) {
    const size_t size = kHeader + ids.size() + (word.size() + 3) / sizeof(int32_t);
    if (records_.size() + size > kCapacity) {
      records_.resize(kHeader);
      slots_.assign(kSlots, 0);
    }
    const size_t start = records_.size();
    records_.resize(start + size);
    int32_t* record = &records_[start];
    record[0] = static_cast<int32_t>(word.size());
    record[1] = static_cast<int32_t>(ids.size());
    std::memcpy(std::copy(ids.begin(), ids.end(), record + kHeader), word.data(), word.size());
    return start;
  }

  std::vector<uint32_t> slots_ = std::vector<uint32_t>(kSlots);  // Where each record starts.
  // A record is the word's size, the count of its ids, those ids, and its bytes. Common words come
  // early, so theirs lie close together. The first record is for free slots, and matches no word.
  std::vector<int32_t> records_ = std::vector<int32_t>(kHeader);
};

}  // namespace tokenmill::tokenizer
