#include <utf8proc.h>

#include <algorithm>
#include <utility>

#include "text/tokenizer/byte_level.h"
#include "text/tokenizer/characters.h"
#include "text/tokenizer/choices.h"
#include "text/tokenizer/components.h"
#include "text/tokenizer/regex.h"
#include "text/tokenizer/rewriting.h"
#include "text/tokenizer/splitters.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {
namespace {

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
  Cutter(std::string_view text, bool opens, Behavior behavior, bool invert, const TextSink& next)
      : text_(text), opens_(opens), behavior_(behavior), invert_(invert), next_(next) {}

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
    if (end_ > begin_ && !removed)
      next_(text_.substr(begin_, end_ - begin_), opens_ && begin_ == 0);
    begin_ = end_;
  }

  std::string_view text_;
  bool opens_;
  Behavior behavior_;
  bool invert_;
  const TextSink& next_;
  size_t begin_ = 0;  // Of the word so far.
  size_t end_ = 0;
  bool was_delimiter_ = false;
};

// A step from `run(text, opens, next)`. Each chain gets its own copy of that.
template <class Run>
PreTokenizer step(const Run& run) {
  return {[run](TextSink next) -> TextSink {
    return [own = run, next = std::move(next)](std::string_view text, bool opens) mutable {
      own(text, opens, next);
    };
  }};
}

PreTokenizer cutting_at_matches(const Regex& regex, Behavior behavior, bool invert) {
  return step([=, matcher = std::optional<Matcher>()](std::string_view text, bool opens,
                                                      const TextSink& next) mutable {
    if (!matcher) matcher.emplace(regex);
    Cutter cutter(text, opens, behavior, invert, next);
    for (auto match = matcher->first(text); match; match = matcher->after(*match, text)) {
      cutter.add_match(match->begin, match->end);
    }
    cutter.finish();
  });
}

template <class IsDelimiter>
PreTokenizer cutting_at_characters(IsDelimiter is_delimiter, Behavior behavior) {
  return step([=](std::string_view text, bool opens, const TextSink& next) {
    Cutter cutter(text, opens, behavior, /*invert=*/false, next);
    for (size_t i = 0; i < text.size();) {
      const auto [code, size] = utf8::at(text, i);
      if (is_delimiter(code)) cutter.add_match(i, i + size);
      i += size;
    }
    cutter.finish();
  });
}

PreTokenizer cutting_at(Classes delimiters, Behavior behavior) {
  return cutting_at_characters([=](char32_t code) { return is_in(delimiters, code); }, behavior);
}

PreTokenizer cutting_at(std::string_view character, Behavior behavior) {
  const char32_t delimiter = utf8::at(character, 0).code;
  return cutting_at_characters([=](char32_t code) { return code == delimiter; }, behavior);
}

// `end_of(text, start)` gives the end of each word.
template <class EndOf>
PreTokenizer splitting_with(EndOf end_of) {
  return step([=](std::string_view text, bool opens, const TextSink& next) {
    for (size_t start = 0, end = 0; start < text.size(); start = end) {
      end = end_of(text, start);
      next({text.data() + start, end - start}, opens && start == 0);
    }
  });
}

// `respell(text, opens, buffer)` gives one word for each, which it may build in the buffer.
template <class Respell>
PreTokenizer respelling(const Respell& respell) {
  return step(
      [=, buffer = std::string()](std::string_view text, bool opens, const TextSink& next) mutable {
        next(respell(text, opens, buffer), opens);
      });
}

void read_bert(const Field&, PreTokenizers& steps) {
  steps.push_back(cutting_at(kSpace, Behavior::kRemoved));
  steps.push_back(cutting_at(kPunctuation, Behavior::kIsolated));
}

void read_byte_level(const Field& field, PreTokenizers& steps) {
  // Each would double the text.
  if (std::ranges::any_of(steps, &PreTokenizer::spells_bytes)) {
    fail("more than one \"ByteLevel\" pre-tokenizer is not supported");
  }
  if (field["add_prefix_space"].boolean()) {
    steps.push_back(respelling([](std::string_view text, bool, std::string& buffer) {
      return text.starts_with(' ') ? text : buffer.assign(" ").append(text);
    }));
  }
  if (field["use_regex"].boolean_or(true)) {
    steps.push_back(splitting_with(find_splitter(kGpt2Pattern)));
  }
  steps.push_back(respelling([](std::string_view text, bool, std::string& buffer) {
    return byte_level::spell(text, buffer);
  }));
  steps.back().spells_bytes = true;
}

void read_delimiter(const Field& field, PreTokenizers& steps) {
  steps.push_back(cutting_at(field["delimiter"].character(), Behavior::kRemoved));
}

void read_digits(const Field& field, PreTokenizers& steps) {
  // Hugging Face's Unicode is a version newer here than in its patterns, as utf8proc's is.
  const auto is_number = [](char32_t code) {
    if (code < 0x80) return code >= '0' && code <= '9';
    const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
    return category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO;
  };
  const bool individual = field["individual_digits"].boolean();
  steps.push_back(
      cutting_at_characters(is_number, individual ? Behavior::kIsolated : Behavior::kContiguous));
}

void read_fixed_length(const Field& field, PreTokenizers& steps) {
  const size_t length = field["length"].count();
  if (length == 0) field["length"].fail_expecting("a length of at least 1");
  steps.push_back(splitting_with([length](std::string_view text, size_t end) {
    for (size_t i = 0; i < length && end < text.size(); ++i) end += utf8::at(text, end).size;
    return end;
  }));
}

void read_metaspace(const Field& field, PreTokenizers& steps) {
  const Metaspace options(field);
  steps.push_back(respelling([options](std::string_view text, bool opens, std::string& buffer) {
    const bool prepends = options.prepend == Metaspace::Prepend::kAlways ||
                          (options.prepend == Metaspace::Prepend::kFirst && opens);
    buffer.clear();
    if (prepends && !text.starts_with(' ') && !text.starts_with(options.mark))
      buffer = options.mark;
    append_replaced(text, " ", options.mark, buffer);
    return std::string_view(buffer);
  }));
  if (field["split"].boolean_or(true)) {
    steps.push_back(cutting_at(options.mark, Behavior::kMergedWithNext));
  }
}

void read_punctuation(const Field& field, PreTokenizers& steps) {
  const std::string_view behavior = field["behavior"].string_or("Isolated");
  steps.push_back(cutting_at(kPunctuation, choose(kBehaviors, "split behavior", behavior)));
}

void read_split(const Field& field, PreTokenizers& steps) {
  const std::string pattern = read_pattern(field["pattern"]);
  const Behavior behavior = choose(kBehaviors, "split behavior", field["behavior"].string());
  const bool invert = field["invert"].boolean_or(false);
  const bool keeps_matches =
      behavior == Behavior::kIsolated || (behavior == Behavior::kRemoved && invert);
  const Splitter splitter = keeps_matches ? find_splitter(pattern) : nullptr;
  steps.push_back(splitter != nullptr ? splitting_with(splitter)
                                      : cutting_at_matches(Regex(pattern), behavior, invert));
}

void read_whitespace(const Field&, PreTokenizers& steps) {
  steps.push_back(cutting_at(kSpace, Behavior::kRemoved));
  steps.push_back(cutting_at(kWord, Behavior::kContiguous));
}

void read_whitespace_split(const Field&, PreTokenizers& steps) {
  steps.push_back(cutting_at(kSpace, Behavior::kRemoved));
}

constexpr Choice<StepReader<PreTokenizers>> kPreTokenizers[] = {
    {"BertPreTokenizer", read_bert},        {"ByteLevel", read_byte_level},
    {"CharDelimiterSplit", read_delimiter}, {"Digits", read_digits},
    {"FixedLength", read_fixed_length},     {"Metaspace", read_metaspace},
    {"Punctuation", read_punctuation},      {"Split", read_split},
    {"Whitespace", read_whitespace},        {"WhitespaceSplit", read_whitespace_split},
};

constexpr Choice<Metaspace::Prepend> kPrependSchemes[] = {
    {"always", Metaspace::Prepend::kAlways},
    {"first", Metaspace::Prepend::kFirst},
    {"never", Metaspace::Prepend::kNever},
};

}  // namespace

Metaspace::Metaspace(const Field& field)
    : mark(field["replacement"].character()),
      prepend(
          choose(kPrependSchemes, "prepend scheme", field["prepend_scheme"].string_or("always"))) {
  if (!field["add_prefix_space"].boolean_or(true)) prepend = Prepend::kNever;  // In older files.
}

PreTokenizers read_pre_tokenizers(const Field& field) {
  return read_steps(kPreTokenizers, "pre-tokenizer", steps_of(field, "pretokenizers"));
}

}  // namespace tokenmill::tokenizer
