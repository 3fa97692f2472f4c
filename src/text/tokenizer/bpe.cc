#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/error.h"
#include "text/tokenizer/components.h"
#include "text/tokenizer/merger.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {
namespace {

// A merge is written as ["a", "b"], or in older files as "a b".
std::array<std::string_view, 2> halves_of(const Field& merge) {
  if (!merge.is_string()) return merge.string_pair();
  const std::string_view text = merge.string();
  if (std::ranges::count(text, ' ') != 1) merge.fail_expecting("two tokens with a space between");
  const size_t space = text.find(' ');
  return {text.substr(0, space), text.substr(space + 1)};
}

size_t pair_index(unsigned char left, unsigned char right) { return left << 8 | right; }

class Bpe final : public Model {
 public:
  explicit Bpe(const Field& field)
      : vocabulary_(field["vocab"]),
        merges_(field["merges"].item_count()),
        prefix_(field["continuing_subword_prefix"].string_or("")),
        suffix_(field["end_of_word_suffix"].string_or("")),
        ignore_merges_(field["ignore_merges"].boolean_or(false)),
        fuse_unknown_(field["fuse_unk"].boolean_or(false)) {
    if (const Field dropout = field["dropout"]; !dropout.is_null() && dropout.number() != 0) {
      fail("BPE with \"dropout\" is not supported");
    }
    if (field["byte_fallback"].boolean_or(false)) byte_tokens_ = ByteTokens(vocabulary_);
    if (const Field unknown = field["unk_token"]; !unknown.is_null()) unknown_ = unknown.string();
    for (char32_t code = 0; code < character_ids_.size(); ++code) {
      std::string character;
      utf8::append(code, character);
      character_ids_[code] = vocabulary_.find(character);
    }
    can_cut_ = prefix_.empty() && suffix_.empty() && !ignore_merges_ && spells_every_character();
    read_merges(field["merges"]);
  }

  const Vocabulary& vocabulary() const override { return vocabulary_; }

  TextSink writing_to(std::vector<int32_t>& ids) const override {
    return [this, &ids, merger = Merger(merges_), characters = std::vector<int32_t>()](
               std::string_view word, bool) mutable {
      if (const auto whole = ignore_merges_ ? vocabulary_.find(word) : std::nullopt) {
        return ids.push_back(*whole);
      }
      characters.clear();
      append_characters(word, characters);
      merger.merge(characters, ids);
    };
  }

  // A SentencePiece model takes a whole text as one word, which no cache would ever see twice. But
  // where no merge joins the two bytes at a place, each side merges as it would alone.
  std::optional<PreTokenizer> harmless_cuts() const override {
    if (!can_cut_) return std::nullopt;
    return PreTokenizer{[this](TextSink next) -> TextSink {
      return [this, next = std::move(next)](std::string_view text, bool opens) {
        for (size_t start = 0, end = 0; start < text.size(); start = end) {
          for (end = start + 1; end < text.size(); ++end) {
            if (!joined_[pair_index(text[end - 1], text[end])]) break;
          }
          next({text.data() + start, end - start}, opens && start == 0);
        }
      };
    }};
  }

 private:
  // Unknown characters are dropped or fused, which could reach across a cut.
  bool spells_every_character() const {
    for (unsigned char byte = 0; byte <= 0xF4; ++byte) {
      const bool is_needed = byte < 0x80 ? !character_ids_[byte] : byte != 0xC0 && byte != 0xC1;
      if (is_needed && !byte_tokens_.has(byte)) return false;
    }
    return true;
  }

  // Each merge reads and writes at random places, so a block at a time is fetched together.
  void read_merges(const Field& merges) {
    constexpr size_t kBlock = 64;
    std::vector<std::string_view> halves;
    Merge last{.rank = 0};
    merges.for_each_item([&](const Field& merge) {
      if (merge.is_string() && merge.string().starts_with("#version")) return;
      for (const std::string_view half : halves_of(merge)) halves.push_back(half);
      if (halves.size() < kBlock) return;
      add_merges(halves, last);
      halves.clear();
    });
    add_merges(halves, last);
    for (size_t i = 0; i < joined_.size(); ++i) joined_[i] |= utf8::is_continuation(char(i));
  }

  void add_merges(std::span<const std::string_view> halves, Merge& last) {
    vocabulary_.prefetch(halves);
    std::vector<int32_t> ids(halves.size());
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = vocabulary_.required(halves[i], "a merge");
    for (size_t i = 0; i < ids.size(); i += 2) merges_.prefetch(ids[i], ids[i + 1]);
    for (size_t i = 0; i < ids.size(); i += 2) {
      const std::string_view left = halves[i];
      const std::string_view right = halves[i + 1];
      last.id = joined_id(left, right.substr(std::min(prefix_.size(), right.size())), last.id);
      ++last.rank;
      merges_.insert(ids[i], ids[i + 1]) = last;
      if (can_cut_) note_junction(left, right);
    }
  }

  // Tokens are mostly numbered in the order of their merges, which saves a search.
  int32_t joined_id(std::string_view left, std::string_view right, int32_t previous) const {
    for (const int32_t id : {previous + 1, previous}) {
      const std::string_view guess = vocabulary_.spelling(id);
      if (!guess.empty() && guess.starts_with(left) && guess.substr(left.size()) == right)
        return id;
    }
    return vocabulary_.required(std::string(left).append(right), "a merge");
  }

  void note_junction(std::string_view left, std::string_view right) {
    // A byte token's spelling says nothing of the text that it stands for.
    if (ByteTokens::byte_of(left) || ByteTokens::byte_of(right)) can_cut_ = false;
    if (!left.empty() && !right.empty()) joined_[pair_index(left.back(), right.front())] = true;
  }

  // Without an unknown token, a character that the vocabulary lacks is dropped, as in Hugging Face.
  // SmolLM2 loses some control characters this way.
  void append_characters(std::string_view word, std::vector<int32_t>& ids) const {
    const bool has_affixes = !prefix_.empty() || !suffix_.empty();
    std::string buffer;
    bool owes_unknown = false;
    const auto settle = [&] {
      if (std::exchange(owes_unknown, false)) {
        ids.push_back(vocabulary_.required(*unknown_, "\"unk_token\""));
      }
    };
    for (size_t i = 0; i < word.size();) {
      const auto [code, size] = utf8::at(word, i);
      std::string_view spelling(word.data() + i, size);
      if (has_affixes) {
        buffer.assign(i > 0 ? prefix_ : "").append(spelling);
        spelling = buffer.append(i + size == word.size() ? suffix_ : "");
      }
      const bool is_listed = !has_affixes && code < character_ids_.size();
      if (const auto id = is_listed ? character_ids_[code] : vocabulary_.find(spelling)) {
        settle();
        ids.push_back(*id);
      } else if (!byte_tokens_.append(spelling, ids) && unknown_) {
        if (!fuse_unknown_) settle();
        owes_unknown = true;
      }
      i += size;
    }
    settle();
  }

  Vocabulary vocabulary_;
  PairMap<Merge> merges_;
  std::string prefix_;  // Of each character but a word's first.
  std::string suffix_;  // Of a word's last character.
  bool ignore_merges_;
  bool fuse_unknown_;
  ByteTokens byte_tokens_;
  // A spelling, since files may name one that is not in the vocabulary and never need it.
  std::optional<std::string> unknown_;
  // Covers the byte-level alphabet.
  std::array<std::optional<int32_t>, 0x180> character_ids_;
  bool can_cut_ = false;
  std::array<bool, 1 << 16> joined_{};  // By pair_index: whether a token may span the two bytes.
};

}  // namespace

std::unique_ptr<const Model> read_bpe(const Field& field) { return std::make_unique<Bpe>(field); }

}  // namespace tokenmill::tokenizer
