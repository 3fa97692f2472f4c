#include <utf8proc.h>

#include <span>
#include <utility>

#include "text/tokenizer/byte_level.h"
#include "text/tokenizer/characters.h"
#include "text/tokenizer/choices.h"
#include "text/tokenizer/components.h"
#include "text/tokenizer/normal_forms.h"
#include "text/tokenizer/precompiled.h"
#include "text/tokenizer/rewriting.h"

namespace tokenmill::tokenizer {
namespace {

using Range = std::pair<char32_t, char32_t>;

constexpr Range kChinese[] = {
    {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},   {0x20000, 0x2A6DF},
    {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F},
};
constexpr Range kNmtControls[] = {
    {0x01, 0x08}, {0x0B, 0x0B}, {0x0E, 0x1F}, {0x7F, 0x7F}, {0x8F, 0x8F}, {0x9F, 0x9F},
};
constexpr Range kNmtSpaces[] = {
    {0x09, 0x0A},     {0x0C, 0x0D},     {0x1680, 0x1680}, {0x200B, 0x200F},
    {0x2028, 0x2029}, {0x2581, 0x2581}, {0xFEFF, 0xFEFF}, {0xFFFD, 0xFFFD},
};

auto among(std::span<const Range> sorted_ranges) {
  return [sorted_ranges](char32_t code) {
    for (const auto& [first, last] : sorted_ranges) {
      if (code <= last) return code >= first;
    }
    return false;
  };
}

auto among(Classes classes) {
  return [classes](char32_t code) { return is_in(classes, code); };
}

// Lets `rewrite(code, result)` append what becomes of each character that `is_picked`.
template <class IsPicked, class Rewrite>
Normalizer rewriting(IsPicked is_picked, Rewrite rewrite) {
  return [=](std::string_view text, std::string& result) {
    bool kept_start = true;
    size_t done = 0;
    for (size_t i = 0; i < text.size();) {
      const auto [code, size] = utf8::at(text, i);
      if (is_picked(code)) {
        result += text.substr(done, i - done);
        rewrite(code, result);
        if (i == 0) kept_start = !result.empty();
        done = i + size;
      }
      i += size;
    }
    result += text.substr(done);
    return kept_start;
  };
}

void drop(char32_t, std::string&) {}
void blank(char32_t, std::string& result) { result += ' '; }

void set_apart(char32_t code, std::string& result) {
  result += ' ';
  utf8::append(code, result);
  result += ' ';
}

// A character at a time, so a final sigma gets no form of its own.
void lower(char32_t code, std::string& result) {
  utf8::append(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)), result);
  if (code == U'İ') result += "\u0307";
}

void read_lowercase(const Field&, Normalizers& steps) {
  const auto may_change = [](char32_t code) { return code >= 0x80 || is_in(kUpper, code); };
  steps.push_back(rewriting(may_change, lower));
}

template <NormalForm form>
void read_normal_form(const Field&, Normalizers& steps) {
  steps.emplace_back([](std::string_view text, std::string& result) {
    append_normalized(text, form, result);
    return true;
  });
}

void read_bert(const Field& field, Normalizers& steps) {
  if (field["clean_text"].boolean()) {
    steps.push_back(rewriting(among(kControl), drop));
    steps.push_back(
        rewriting([](char32_t code) { return code != ' ' && is_in(kSpace, code); }, blank));
  }
  if (field["handle_chinese_chars"].boolean())
    steps.push_back(rewriting(among(kChinese), set_apart));
  const bool lowercase = field["lowercase"].boolean();
  if (field["strip_accents"].boolean_or(lowercase)) {
    read_normal_form<NormalForm::kNfd>(field, steps);
    steps.push_back(rewriting(among(kBertAccent), drop));
  }
  if (lowercase) read_lowercase(field, steps);
}

void read_byte_level(const Field&, Normalizers& steps) {
  steps.emplace_back([](std::string_view text, std::string& result) {
    std::string buffer;
    result += byte_level::spell(text, buffer);
    return true;
  });
}

void read_nmt(const Field&, Normalizers& steps) {
  steps.push_back(rewriting(among(kNmtControls), drop));
  steps.push_back(rewriting(among(kNmtSpaces), blank));
}

void read_precompiled(const Field& field, Normalizers& steps) {
  steps.emplace_back([map = PrecompiledMap(field["precompiled_charsmap"].string())](
                         std::string_view text, std::string& result) {
    map.append_normalized(text, result);
    return true;  // Hugging Face loses count of the characters that this drops from the start.
  });
}

void read_prepend(const Field& field, Normalizers& steps) {
  steps.emplace_back([prefix = std::string(field["prepend"].string())](std::string_view text,
                                                                       std::string& result) {
    if (!text.empty()) result.append(prefix).append(text);
    return true;
  });
}

void read_replace(const Field& field, Normalizers& steps) { steps.emplace_back(Replacer(field)); }

void read_strip(const Field& field, Normalizers& steps) {
  steps.emplace_back([left = field["strip_left"].boolean(), right = field["strip_right"].boolean()](
                         std::string_view text, std::string& result) {
    const size_t start = left ? end_of_run(kSpace, text, 0) : 0;
    text.remove_prefix(start);
    result += right ? without_trailing_spaces(text) : text;
    return start == 0;
  });
}

void read_strip_accents(const Field&, Normalizers& steps) {
  steps.push_back(rewriting(among(kAccent), drop));
}

constexpr Choice<StepReader<Normalizers>> kNormalizers[] = {
    {"BertNormalizer", read_bert},
    {"ByteLevel", read_byte_level},
    {"Lowercase", read_lowercase},
    {"NFC", read_normal_form<NormalForm::kNfc>},
    {"NFD", read_normal_form<NormalForm::kNfd>},
    {"NFKC", read_normal_form<NormalForm::kNfkc>},
    {"NFKD", read_normal_form<NormalForm::kNfkd>},
    {"Nmt", read_nmt},
    {"Precompiled", read_precompiled},
    {"Prepend", read_prepend},
    {"Replace", read_replace},
    {"Strip", read_strip},
    {"StripAccents", read_strip_accents},
};

}  // namespace

Normalizers read_normalizers(const Field& field) {
  return read_steps(kNormalizers, "normalizer", steps_of(field, "normalizers"));
}

std::string_view NormalizerChain::apply(std::string_view text) {
  const size_t original_size = text.size();
  kept_start_ = true;
  for (const Normalizer& step : steps_) {
    spare_.clear();
    spare_.reserve(text.size());
    kept_start_ &= step(text, spare_);
    text_.swap(spare_);
    text = text_;
    check_growth(original_size, text.size());
  }
  return text;
}

}  // namespace tokenmill::tokenizer
