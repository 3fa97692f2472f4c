#include <utf8proc.h>

#include <utility>

#include "text/tokenizer/byte_level.h"
#include "text/tokenizer/choices.h"
#include "text/tokenizer/components.h"
#include "text/tokenizer/oniguruma.h"
#include "text/tokenizer/regex.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {
namespace {

constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// What becomes of a delimiter.
enum class Behavior { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };

constexpr Choice<Behavior> kBehaviors[] = {
    {"Removed", Behavior::kRemoved},
    {"Isolated", Behavior::kIsolated},
    {"MergedWithPrevious", Behavior::kMergedWithPrevious},
    {"MergedWithNext", Behavior::kMergedWithNext},
    {"Contiguous", Behavior::kContiguous},
};

// Makes words of a text, given the matches in it from left to right. The matches are the
// delimiters, or if `invert`, the gaps between them are.
class Cutter {
 public:
  Cutter(std::string_view text, Behavior behavior, bool invert, const TextSink& next)
      : text_(text), behavior_(behavior), invert_(invert), next_(next) {}

  void add_match(size_t begin, size_t end) {
    if (begin > end_) add_part(begin, invert_);
    add_part(end, !invert_);
  }

  void finish() {
    if (text_.size() > end_) add_part(text_.size(), invert_);
    end_word();
  }

 private:
  bool continues_word(bool is_delimiter) const {
    switch (behavior_) {
      case Behavior::kMergedWithPrevious:
        return is_delimiter && !was_delimiter_;
      case Behavior::kMergedWithNext:
        return !is_delimiter && was_delimiter_;
      case Behavior::kContiguous:
        return is_delimiter == was_delimiter_;
      default:
        return false;
    }
  }

  void add_part(size_t end, bool is_delimiter) {
    if (!continues_word(is_delimiter)) end_word();
    end_ = end;
    was_delimiter_ = is_delimiter;
  }

  void end_word() {
    const bool removed = behavior_ == Behavior::kRemoved && was_delimiter_;
    if (end_ > begin_ && !removed) next_(text_.substr(begin_, end_ - begin_));
    begin_ = end_;
  }

  std::string_view text_;
  Behavior behavior_;
  bool invert_;
  const TextSink& next_;
  size_t begin_ = 0;  // Of the word so far.
  size_t end_ = 0;
  bool was_delimiter_ = false;
};

class Split final : public PreTokenizer {
 public:
  Split(std::string_view pattern, Behavior behavior, bool invert)
      : regex_(pattern), behavior_(behavior), invert_(invert) {}

  TextSink feeding(TextSink next) const override {
    return
        [this, next = std::move(next), matcher = Matcher(regex_)](std::string_view text) mutable {
          Cutter cutter(text, behavior_, invert_, next);
          for (auto match = matcher.first(text); match; match = matcher.after(*match, text)) {
            cutter.add_match(match->begin, match->end);
          }
          cutter.finish();
        };
  }

 private:
  Regex regex_;
  Behavior behavior_;
  bool invert_;
};

class Digits final : public PreTokenizer {
 public:
  explicit Digits(Behavior behavior) : behavior_(behavior) {}

  TextSink feeding(TextSink next) const override {
    return [this, next = std::move(next)](std::string_view text) {
      Cutter cutter(text, behavior_, /*invert=*/false, next);
      for (size_t i = 0; i < text.size();) {
        const auto [code, size] = utf8::at(text, i);
        if (is_number(code)) cutter.add_match(i, i + size);
        i += size;
      }
      cutter.finish();
    };
  }

 private:
  static bool is_number(char32_t code) {
    if (code < 0x80) return code >= '0' && code <= '9';
    const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
    return category == UTF8PROC_CATEGORY_ND || category == UTF8PROC_CATEGORY_NL ||
           category == UTF8PROC_CATEGORY_NO;
  }

  Behavior behavior_;
};

// A step that gives one word for each. It may build that in the buffer.
template <std::string_view (*respell)(std::string_view, std::string& buffer)>
class Respelling final : public PreTokenizer {
 public:
  TextSink feeding(TextSink next) const override {
    return [next = std::move(next), buffer = std::string()](std::string_view text) mutable {
      next(respell(text, buffer));
    };
  }
};

std::string_view with_leading_space(std::string_view text, std::string& buffer) {
  if (text.starts_with(' ')) return text;
  return buffer.assign(" ").append(text);
}

void read_byte_level(const Field& field, PreTokenizers& steps) {
  if (field["add_prefix_space"].boolean()) {
    steps.push_back(std::make_unique<Respelling<with_leading_space>>());
  }
  if (field["use_regex"].boolean_or(true)) {
    steps.push_back(std::make_unique<Split>(kGpt2Pattern, Behavior::kIsolated, /*invert=*/false));
  }
  steps.push_back(std::make_unique<Respelling<byte_level::spell>>());
}

void read_digits(const Field& field, PreTokenizers& steps) {
  const bool individual = field["individual_digits"].boolean();
  steps.push_back(
      std::make_unique<Digits>(individual ? Behavior::kIsolated : Behavior::kContiguous));
}

void read_split(const Field& field, PreTokenizers& steps) {
  const Field literal = field["pattern"]["String"];
  const std::string pattern = literal.is_null() ? std::string(field["pattern"]["Regex"].string())
                                                : pattern_for_literal(literal.string());
  const Behavior behavior = choose(kBehaviors, "split behavior", field["behavior"].string());
  steps.push_back(std::make_unique<Split>(pattern, behavior, field["invert"].boolean_or(false)));
}

constexpr Choice<StepReader<PreTokenizers>> kPreTokenizers[] = {
    {"ByteLevel", read_byte_level},
    {"Digits", read_digits},
    {"Split", read_split},
};

}  // namespace

PreTokenizers read_pre_tokenizers(const Field& field) {
  return read_steps(kPreTokenizers, "pre-tokenizer", steps_of(field, "pretokenizers"));
}

}  // namespace tokenmill::tokenizer
