#include "tasks/processors/tags.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>
#include <utility>

#include "base/error.h"

namespace tokenmill {
namespace {

std::string counted(size_t count, std::string_view kind, std::string_view noun) {
  return formatted("{} {} {}{}", count, kind, noun, count == 1 ? "" : "s");
}

}  // namespace

std::vector<Tag> find_tags(std::string_view prompt, std::string_view spelling) {
  std::vector<Tag> tags;
  for (size_t at = 0; (at = prompt.find(spelling, at)) != std::string_view::npos;) {
    tags.push_back({at, at + spelling.size()});
    at = tags.back().end;
  }
  return tags;
}

std::vector<Tag> find_numbered_tags(std::string_view prompt, std::string_view kind) {
  constexpr std::string_view kClose = "|>";
  std::vector<Tag> tags;
  for (const Tag& opening : find_tags(prompt, formatted("<|{}_", kind))) {
    const char* digits = prompt.data() + opening.end;
    size_t number = SIZE_MAX;
    const char* rest = std::from_chars(digits, prompt.data() + prompt.size(), number).ptr;
    const size_t close = rest - prompt.data();
    if (rest != digits && prompt.substr(close).starts_with(kClose)) {
      tags.push_back({opening.begin, close + kClose.size(), number});
    }
  }
  return tags;
}

std::string replace_tags(std::string_view prompt, std::span<const Tag> tags,
                         const std::function<std::string(size_t)>& text_of) {
  std::string text;
  size_t done = 0;
  for (size_t index = 0; index < tags.size(); ++index) {
    text.append(prompt.substr(done, tags[index].begin - done)).append(text_of(index));
    done = tags[index].end;
  }
  return text.append(prompt.substr(done));
}

void check_tag_count(size_t tags, size_t files, std::string_view kind, std::string_view example) {
  if (tags == files) return;
  fail("the prompt has {} for {}; each file needs a tag such as {}", counted(tags, kind, "tag"),
       counted(files, kind, "file"), example);
}

void check_prompt_length(size_t tokens) {
  constexpr size_t kLimit = size_t{1} << 24;
  if (tokens > kLimit) fail("with its files, the prompt would have over {} tokens", kLimit);
}

std::vector<size_t> token_counts(std::span<const ImageLayout> images) {
  std::vector<size_t> counts(images.size());
  std::ranges::transform(images, counts.begin(), &ImageLayout::tokens);
  return counts;
}

Placeholder::Placeholder(const Tokenizer& tokenizer, std::string_view spelling)
    : spelling_(spelling), id_(tokenizer.token_id(spelling).value_or(-1)) {
  if (id_ < 0) fail("the model's tokenizer lacks {}, which its processor needs", spelling);
}

std::vector<size_t> Placeholder::widen(std::vector<int32_t>& tokens,
                                       std::span<const size_t> lengths) const {
  if (std::cmp_not_equal(std::ranges::count(tokens, id_), lengths.size())) {
    fail("the prompt holds {} outside the tag of a file", spelling_);
  }
  check_prompt_length(std::reduce(lengths.begin(), lengths.end()));
  std::vector<int32_t> widened;
  std::vector<size_t> starts;
  for (const int32_t token : tokens) {
    if (token == id_) starts.push_back(widened.size());
    widened.insert(widened.end(), token == id_ ? lengths[starts.size() - 1] : 1, token);
  }
  tokens = std::move(widened);
  return starts;
}

}  // namespace tokenmill
