#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/processor.h"
#include "text/tokenizer.h"

// From a prompt's tags to the runs of placeholder tokens that features take the place of.
namespace tokenmill {

// Bytes of a prompt.
struct Tag {
  size_t begin;
  size_t end;
  size_t number = 0;  // SIZE_MAX if it is too large
};

std::vector<Tag> find_tags(std::string_view prompt, std::string_view spelling);
// Phi's, such as <|image_1|> for the `kind` "image".
std::vector<Tag> find_numbered_tags(std::string_view prompt, std::string_view kind);

// `text_of` takes a tag's index.
std::string replace_tags(std::string_view prompt, std::span<const Tag> tags,
                         const std::function<std::string(size_t)>& text_of);

// Fails unless the counts agree. `kind` is "image" or "audio".
void check_tag_count(size_t tags, size_t files, std::string_view kind, std::string_view example);

// Refuses more tokens than any context holds, before memory is taken for them.
void check_prompt_length(size_t tokens);

std::vector<size_t> token_counts(std::span<const ImageLayout> images);

// A token of the vocabulary that stands for features.
class Placeholder {
 public:
  Placeholder(const Tokenizer& tokenizer, std::string_view spelling);

  int32_t id() const { return id_; }
  // Turns each of them in `tokens` into a run of the next length, and gives where the runs start.
  // Fails if the prompt had one of its own.
  std::vector<size_t> widen(std::vector<int32_t>& tokens, std::span<const size_t> lengths) const;

 private:
  std::string spelling_;
  int32_t id_;
};

}  // namespace tokenmill
