#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <span>

#include "base/error.h"
#include "text/tokenizer/components.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {
namespace {

// How far below the least likely token an unknown character scores.
constexpr double kUnknownPenalty = 10;

// Hugging Face reads a number as an integer of all its digits, rounds that, and divides by a power
// of ten. The result may be off in the last bit, and that decides between "--" "-" and "-" "--".
// Files hold the shortest digits for a score, so printing it brings them back.
double as_hugging_face_reads(double score) {
  std::array<char, 19> text{};  // More digits could overflow, and no real score has them.
  const auto [end, error] = std::to_chars(text.data(), text.data() + text.size(), std::abs(score),
                                          std::chars_format::fixed);
  if (error != std::errc()) return score;
  uint64_t whole = 0;
  double divisor = 1;
  bool is_decimal = false;
  for (const char digit : std::string_view(text.data(), end)) {
    if (is_decimal) divisor *= 10;
    if (digit == '.') {
      is_decimal = true;
    } else {
      whole = whole * 10 + (digit - '0');
    }
  }
  return std::copysign(static_cast<double>(whole) / divisor, score);
}

// Tells which texts may be tokens, and which may begin one, from a hash that grows a character at a
// time. It does a trie's job of ending a search early, and takes a fraction of the time to build.
class PrefixFilter {
 public:
  static constexpr uint8_t kToken = 1;
  static constexpr uint8_t kPrefix = 2;

  // A token brings about two new prefixes, so with four entries to a byte a quarter are taken.
  explicit PrefixFilter(size_t token_count) : bytes_(2 * token_count) {}

  static uint64_t extend(uint64_t hash, char32_t code) {
    return (std::rotl(hash, 32) + code + 1) * kSpread;
  }

  void add(std::string_view token) {
    uint64_t hash = 0;
    for (size_t i = 0; i < token.size();) {
      const auto [code, size] = utf8::at(token, i);
      hash = extend(hash, code);
      i += size;
      bytes_[bytes_.first(hash >> 32)] |= (i == token.size() ? kToken : kPrefix) << shift_of(hash);
    }
  }

  uint8_t flags(uint64_t hash) const { return bytes_[bytes_.first(hash >> 32)] >> shift_of(hash); }

 private:
  static int shift_of(uint64_t hash) { return 2 * (hash >> 32 & 3); }

  Table<uint8_t> bytes_;
};

// Picks the tokens whose scores have the highest sum.
class Unigram final : public Model {
 public:
  explicit Unigram(const Field& field)
      : vocabulary_(field["vocab"]), filter_(vocabulary_.token_count()) {
    field["vocab"].for_each_item([this](const Field& entry) {
      filter_.add(vocabulary_.spelling(static_cast<int32_t>(scores_.size())));
      scores_.push_back(as_hugging_face_reads(entry.item(1).number()));
    });
    vocabulary_.require_short_tokens();
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
    if (const Field id = field["unk_id"]; !id.is_null()) {
      if (id.count() >= scores_.size()) id.fail_expecting("an id in the vocabulary");
      unknown_ = id.token_id();
    }
    if (field["byte_fallback"].boolean_or(false)) byte_tokens_ = ByteTokens(vocabulary_);
  }

  const Vocabulary& vocabulary() const override { return vocabulary_; }

  TextSink writing_to(std::vector<int32_t>& ids) const override {
    return [this, &ids, paths = std::vector<Path>()](std::string_view word, bool) mutable {
      paths.assign(word.size() + 1, Path{});
      for (size_t start = 0; start < word.size(); start += utf8::at(word, start).size) {
        extend_paths(word.substr(start), std::span(paths).subspan(start));
      }
      append_best(word, paths, ids);
    };
  }

 private:
  // The best way to a position, and its last token.
  struct Path {
    double score = 0;
    int32_t id = 0;
    uint32_t size = 0;  // Zero while there is none.
  };

  void extend_paths(std::string_view text, std::span<Path> paths) const {
    const auto offer = [&](size_t size, int32_t id, double score) {
      score += paths[0].score;
      if (paths[size].size == 0 || score > paths[size].score) {
        paths[size] = {score, id, static_cast<uint32_t>(size)};
      }
    };
    uint64_t hash = 0;
    for (size_t end = 0; end < text.size() && end <= vocabulary_.longest();) {
      const auto [code, size] = utf8::at(text, end);
      hash = PrefixFilter::extend(hash, code);
      end += size;
      const uint8_t flags = filter_.flags(hash);
      const auto id =
          flags & PrefixFilter::kToken ? vocabulary_.find(text.substr(0, end)) : std::nullopt;
      if (id) {
        offer(end, *id, scores_[*id]);
      } else if (end == size) {
        offer(end, unknown_, unknown_score_);
      }
      if (!(flags & PrefixFilter::kPrefix)) break;
    }
  }

  // Works from the end, and then turns the ids round.
  void append_best(std::string_view word, std::span<const Path> paths,
                   std::vector<int32_t>& ids) const {
    const auto first = std::ssize(ids);
    for (size_t end = word.size(), start = end; end > 0; end = start) {
      while (start > 0 && paths[start].id == unknown_) start -= paths[start].size;
      if (start < end) {
        const auto before = std::ssize(ids);
        append_unknown(word.substr(start, end - start), ids);
        std::reverse(ids.begin() + before, ids.end());
      } else {
        ids.push_back(paths[end].id);
        start -= paths[end].size;
      }
    }
    std::reverse(ids.begin() + first, ids.end());
  }

  void append_unknown(std::string_view run, std::vector<int32_t>& ids) const {
    if (unknown_ == kNoId) {
      fail("the vocabulary cannot spell \"{}\", and has no \"unk_id\"",
           run.substr(0, utf8::at(run, 0).size));
    }
    const std::optional<int32_t> id = vocabulary_.find(run);
    if (id || !byte_tokens_.append(run, ids)) ids.push_back(id.value_or(unknown_));
  }

  static constexpr int32_t kNoId = -1;

  Vocabulary vocabulary_;
  PrefixFilter filter_;
  std::vector<double> scores_;  // By id.
  double unknown_score_;
  int32_t unknown_ = kNoId;
  ByteTokens byte_tokens_;
};

}  // namespace

std::unique_ptr<const Model> read_unigram(const Field& field) {
  return std::make_unique<Unigram>(field);
}

}  // namespace tokenmill::tokenizer
