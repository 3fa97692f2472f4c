#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "text/tokenizer/pair_map.h"

namespace tokenmill::tokenizer {

struct Merge {
  static constexpr uint32_t kNone = std::numeric_limits<uint32_t>::max();

  uint32_t rank = kNone;
  int32_t id = 0;
};

// Byte-pair encoding: the pair of neighbours with the lowest rank is joined, the leftmost of equals
// first, until no pair has a rank. It keeps its memory from one word to the next.
class Merger {
 public:
  explicit Merger(const PairMap<Merge>& merges) : merges_(&merges) {}

  // Appends the tokens that a word's characters merge into, in time linear in their number.
  void merge(std::span<const int32_t> characters, std::vector<int32_t>& ids);

 private:
  // A linked list. The links of its two ends are out of range.
  struct Symbol {
    int32_t id;
    uint32_t previous;
    uint32_t next;
    int32_t merged_id;  // With the next one.
  };

  void merge_window(std::span<const int32_t> characters);
  uint64_t offer(uint32_t position);
  void update(uint32_t position, uint64_t offer);

  const PairMap<Merge>* merges_;
  std::vector<Symbol> symbols_;
  // A tournament tree of rank << 32 | position: a leaf for each symbol, and the least at index 1.
  // Unlike a heap's, its updates have no branch that depends on the data.
  std::vector<uint64_t> tree_;
  std::vector<size_t> token_ends_;
};

}  // namespace tokenmill::tokenizer
