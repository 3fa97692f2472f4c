#include "text/tokenizer/merger.h"

#include <algorithm>

#include "base/error.h"

namespace tokenmill::tokenizer {
namespace {

// Small enough for the first-level cache, and several times the longest common tokens.
constexpr size_t kWindow = 512;
constexpr size_t kFirstOverlap = 2;

constexpr uint64_t kNoOffer = uint64_t{Merge::kNone} << 32;

}  // namespace

// A list of tokens is a text's encoding just if each two neighbours are the encoding of their own
// text. So a long word is merged a window at a time, each starting a few tokens back. If the first
// of those comes out the same, all before it stand. If not, the window starts further back, and
// reaches as much further on, which pays for it.
void Merger::merge(std::span<const int32_t> characters, std::vector<int32_t>& ids) {
  if (characters.size() >= Merge::kNone) fail("a word has {} characters", characters.size());
  const size_t first_id = ids.size();
  token_ends_.clear();
  for (size_t done = 0, overlap = kFirstOverlap; done < characters.size();) {
    const size_t kept = token_ends_.size() - std::min(overlap, token_ends_.size());
    const size_t begin = kept == 0 ? 0 : token_ends_[kept - 1];
    const size_t end = std::min(characters.size(), done + std::max(kWindow, done - begin));
    merge_window(characters.subspan(begin, end - begin));
    if (kept > 0 && begin + symbols_[0].next != token_ends_[kept]) {
      overlap *= 2;
      continue;
    }
    ids.resize(first_id + kept);
    token_ends_.resize(kept);
    for (uint32_t i = 0; i < symbols_.size(); i = symbols_[i].next) {
      ids.push_back(symbols_[i].id);
      token_ends_.push_back(begin + symbols_[i].next);
    }
    done = end;
    overlap = kFirstOverlap;
  }
}

void Merger::merge_window(std::span<const int32_t> characters) {
  const auto count = static_cast<uint32_t>(characters.size());
  symbols_.resize(count);
  tree_.resize(size_t{2} * count);
  for (uint32_t i = 0; i < count; ++i) symbols_[i] = {characters[i], i - 1, i + 1, 0};
  for (uint32_t i = 0; i < count; ++i) tree_[size_t{count} + i] = offer(i);
  for (size_t i = count - 1; i > 0; --i) tree_[i] = std::min(tree_[2 * i], tree_[2 * i + 1]);
  while (tree_[1] < kNoOffer) {
    const auto position = static_cast<uint32_t>(tree_[1]);
    Symbol& left = symbols_[position];
    update(left.next, kNoOffer);
    left.id = left.merged_id;
    left.next = symbols_[left.next].next;
    if (left.next < count) symbols_[left.next].previous = position;
    update(position, offer(position));
    if (left.previous < count) update(left.previous, offer(left.previous));
  }
}

uint64_t Merger::offer(uint32_t position) {
  Symbol& left = symbols_[position];
  if (left.next >= symbols_.size()) return kNoOffer;
  const Merge merge = merges_->get(left.id, symbols_[left.next].id);
  left.merged_id = merge.id;
  return uint64_t{merge.rank} << 32 | position;
}

void Merger::update(uint32_t position, uint64_t offer) {
  uint64_t* const tree = tree_.data();
  size_t node = symbols_.size() + position;
  for (tree[node] = offer; node > 1; tree[node /= 2] = offer) {
    offer = std::min(offer, tree[node ^ 1]);
  }
}

}  // namespace tokenmill::tokenizer
