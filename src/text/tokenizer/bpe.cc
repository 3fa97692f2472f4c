#include "text/tokenizer/bpe.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>

#include "base/error.h"
#include "text/tokenizer/pair_map.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {
namespace {

constexpr uint32_t kNone = std::numeric_limits<uint32_t>::max();

struct Merge {
  uint32_t rank = kNone;
  int32_t id = 0;
};

// Merges one word after another, each in O(n log n), in memory that it keeps between them.
class Merger {
 public:
  explicit Merger(const PairMap<Merge>& merges) : merges_(&merges) {}

  void append(int32_t id) {
    const auto position = static_cast<uint32_t>(symbols_.size());
    if (position == kNone) fail("a word has more than {} characters", kNone);
    symbols_.push_back({.id = id, .previous = position - 1, .next = position + 1, .merge = {}});
  }

  // Appends the word's tokens to `ids`, and starts a new word.
  void finish(std::vector<int32_t>& ids) {
    for (uint32_t i = 0; i < symbols_.size(); ++i) offer(i);
    while (!queue_.empty()) {
      std::ranges::pop_heap(queue_, std::greater());
      const uint64_t entry = queue_.back();
      queue_.pop_back();
      const auto position = static_cast<uint32_t>(entry);
      // Otherwise one of the two has since been merged with its other neighbour.
      if (symbols_[position].merge.rank == entry >> 32) merge(position);
    }
    for (uint32_t i = 0; i < symbols_.size(); i = symbols_[i].next) ids.push_back(symbols_[i].id);
    symbols_.clear();
  }

 private:
  // A linked list. The links of its two ends are out of range.
  struct Symbol {
    int32_t id;
    uint32_t previous;
    uint32_t next;
    Merge merge;  // With the next one.
  };

  void offer(uint32_t position) {
    Symbol& left = symbols_[position];
    left.merge =
        left.next < symbols_.size() ? merges_->get(left.id, symbols_[left.next].id) : Merge{};
    if (left.merge.rank == kNone) return;
    queue_.push_back(uint64_t{left.merge.rank} << 32 | position);
    std::ranges::push_heap(queue_, std::greater());
  }

  void merge(uint32_t position) {
    Symbol& left = symbols_[position];
    Symbol& right = symbols_[left.next];
    left.id = left.merge.id;
    left.next = right.next;
    right.merge = {};
    if (left.next < symbols_.size()) symbols_[left.next].previous = position;
    if (left.previous < symbols_.size()) offer(left.previous);
    offer(position);
  }

  const PairMap<Merge>* merges_;
  std::vector<Symbol> symbols_;
  std::vector<uint64_t> queue_;  // A heap of rank << 32 | position.
};

void refuse_unsupported_options(const Field& field) {
  if (const Field dropout = field["dropout"]; !dropout.is_null() && dropout.number() != 0) {
    fail("BPE with \"dropout\" is not supported");
  }
  if (field["byte_fallback"].boolean_or(false)) fail("BPE with \"byte_fallback\" is not supported");
  for (const std::string_view key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!field[key].is_null() && !field[key].string().empty()) {
      fail("BPE with \"{}\" is not supported", key);
    }
  }
}

// A merge is written as ["a", "b"], or in older files as "a b".
std::array<std::string_view, 2> halves_of(const Field& merge) {
  if (!merge.is_string()) return merge.string_pair();
  const std::string_view text = merge.string();
  if (std::ranges::count(text, ' ') != 1) merge.fail_expecting("two tokens with a space between");
  const size_t space = text.find(' ');
  return {text.substr(0, space), text.substr(space + 1)};
}

class Bpe final : public Model {
 public:
  explicit Bpe(const Field& field)
      : vocabulary_(field["vocab"]),
        merges_(field["merges"].item_count()),
        ignore_merges_(field["ignore_merges"].boolean_or(false)),
        fuse_unknown_(field["fuse_unk"].boolean_or(false)),
        merges_whole_(vocabulary_.id_count()) {
    read_merges(field["merges"]);
    if (const Field unknown = field["unk_token"]; !unknown.is_null()) unknown_ = unknown.string();
    for (char32_t code = 0; code < character_ids_.size(); ++code) {
      std::string character;
      utf8::append(code, character);
      character_ids_[code] = vocabulary_.find(character);
    }
  }

  const Vocabulary& vocabulary() const override { return vocabulary_; }

  TextSink writing_to(std::vector<int32_t>& ids) const override {
    return [this, &ids, merger = Merger(merges_)](std::string_view word) mutable {
      const std::optional<int32_t> whole = vocabulary_.find(word);
      if (whole && (ignore_merges_ || merges_whole_[*whole].load(std::memory_order_relaxed))) {
        ids.push_back(*whole);
        return;
      }
      const size_t start = ids.size();
      append_characters(word, merger);
      merger.finish(ids);
      if (ids.size() == start + 1 && ids.back() == whole) {
        merges_whole_[*whole].store(true, std::memory_order_relaxed);
      }
    };
  }

 private:
  int32_t required_id(std::string_view spelling, std::string_view user) const {
    const std::optional<int32_t> id = vocabulary_.find(spelling);
    if (!id) fail("{} needs the token \"{}\", which the vocabulary lacks", user, spelling);
    return *id;
  }

  void read_merges(const Field& merges) {
    uint32_t rank = 0;
    std::string joined;
    merges.for_each_item([&](const Field& merge) {
      if (merge.is_string() && merge.string().starts_with("#version")) return;
      const auto [left, right] = halves_of(merge);
      joined.assign(left).append(right);
      const int32_t left_id = required_id(left, "a merge");
      const int32_t right_id = required_id(right, "a merge");
      merges_.insert(left_id, right_id) = {rank++, required_id(joined, "a merge")};
    });
  }

  // Without an unknown token, a character that the vocabulary lacks is dropped, as in Hugging Face.
  // SmolLM2 loses some control characters this way.
  void append_characters(std::string_view word, Merger& merger) const {
    bool after_unknown = false;
    for (size_t i = 0; i < word.size();) {
      const auto [code, size] = utf8::at(word, i);
      const std::optional<int32_t> id = code < character_ids_.size()
                                            ? character_ids_[code]
                                            : vocabulary_.find(word.substr(i, size));
      if (id) {
        merger.append(*id);
      } else if (unknown_ && !(fuse_unknown_ && after_unknown)) {
        merger.append(required_id(*unknown_, "\"unk_token\""));
      }
      after_unknown = !id;
      i += size;
    }
  }

  Vocabulary vocabulary_;
  PairMap<Merge> merges_;
  bool ignore_merges_;
  bool fuse_unknown_;
  // A spelling, since files may name one that is not in the vocabulary and never need it.
  std::optional<std::string> unknown_;
  // Covers the byte-level alphabet.
  std::array<std::optional<int32_t>, 0x180> character_ids_;
  // By id: whether the token's spelling has been seen to merge into the token itself, which not
  // every one does. Most words then take a single look-up, at no cost to loading.
  mutable std::vector<std::atomic<bool>> merges_whole_;
};

}  // namespace

std::unique_ptr<const Model> read_bpe(const Field& field) {
  refuse_unsupported_options(field);
  return std::make_unique<Bpe>(field);
}

}  // namespace tokenmill::tokenizer
