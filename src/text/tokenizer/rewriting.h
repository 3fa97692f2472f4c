#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "text/tokenizer/field.h"
#include "text/tokenizer/regex.h"

// What normalizers, pre-tokenizers and decoders share.
namespace tokenmill::tokenizer {

// These bound what one step, and a chain of them, can make of a text.
inline constexpr size_t kMaxReplacementBytes = 64;
void check_growth(size_t original_size, size_t size);

// Appends `text`, with `to` in place of each `from`, which is short and not empty.
void append_replaced(std::string_view text, std::string_view from, std::string_view to,
                     std::string& result);

// A regular expression, from {"Regex": ...} or {"String": ...}.
std::string read_pattern(const Field& field);

// The step called Replace, as a Normalizer.
class Replacer {
 public:
  explicit Replacer(const Field& field);

  bool operator()(std::string_view text, std::string& result) const;
  bool replaces_one_character() const { return !regex_; }

 private:
  std::string character_;
  std::optional<Regex> regex_;
  std::string content_;
};

}  // namespace tokenmill::tokenizer
