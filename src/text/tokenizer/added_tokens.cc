#include "text/tokenizer/added_tokens.h"

#include <algorithm>

#include "base/error.h"
#include "text/tokenizer/characters.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {
namespace {

// The first bounds the work at each position of a text, and the second the size of the trie.
constexpr size_t kMaxAddedTokenBytes = 1024;
constexpr size_t kMaxTotalBytes = size_t{4} << 20;

bool touches_word(std::string_view text, size_t begin, size_t end) {
  return (begin > 0 && is_in(kWord, utf8::before(text, begin).code)) ||
         (end < text.size() && is_in(kWord, utf8::at(text, end).code));
}

size_t total_bytes(const std::vector<const AddedToken*>& tokens) {
  size_t bytes = 0;
  for (const AddedToken* token : tokens) bytes += token->text.size();
  if (bytes > kMaxTotalBytes) {
    fail("the added tokens have {} bytes, and the limit is {}", bytes, kMaxTotalBytes);
  }
  return bytes;
}

}  // namespace

TokenFinder::TokenFinder(const std::vector<const AddedToken*>& tokens)
    : children_(total_bytes(tokens)), ends_here_(1) {
  if (!tokens.empty()) shared_start_ = tokens[0]->text;
  for (const AddedToken* token : tokens) {
    shared_start_ = {shared_start_.begin(), std::ranges::mismatch(shared_start_, token->text).in1};
    int32_t node = 0;
    for (const unsigned char byte : token->text) {
      if (node == 0) is_first_byte_[byte] = true;
      int32_t& child = children_.insert(node, byte);
      if (child == 0) {
        child = static_cast<int32_t>(ends_here_.size());
        ends_here_.push_back(nullptr);
      }
      node = child;
    }
    ends_here_[node] = token;
  }
}

size_t TokenFinder::next_candidate(std::string_view text, size_t from) const {
  if (ends_here_.size() == 1) return text.size();
  if (!shared_start_.empty()) return text.find(shared_start_, from);
  while (from < text.size() && !is_first_byte_[static_cast<unsigned char>(text[from])]) ++from;
  return from;
}

const AddedToken* TokenFinder::longest_at_start(std::string_view text) const {
  const AddedToken* longest = nullptr;
  int32_t node = 0;
  for (const unsigned char byte : text) {
    node = children_.get(node, byte);
    if (node == 0) break;
    if (ends_here_[node] != nullptr) longest = ends_here_[node];
  }
  return longest;
}

void TokenFinder::split(std::string_view text, bool opens, std::vector<int32_t>& ids,
                        const TextSink& between) const {
  size_t done = 0;
  // As in Hugging Face, the search goes on inside the whitespace that a token swallows. This keeps
  // tokens found there from each measuring it again.
  size_t spaces_end = 0;
  for (size_t i = 0; (i = next_candidate(text, i)) < text.size();) {
    const AddedToken* token = longest_at_start(text.substr(i));
    if (token == nullptr) {
      ++i;
      continue;
    }
    const size_t begin = i;
    i += token->text.size();
    if (token->single_word && touches_word(text, begin, i)) continue;
    if (token->strips_right) spaces_end = end_of_run(kSpace, text, std::max(i, spaces_end));
    const size_t end = token->strips_right ? spaces_end : i;
    if (token->strips_left && end <= done) continue;
    std::string_view gap = text.substr(done, std::max(begin, done) - done);
    if (token->strips_left) gap = without_trailing_spaces(gap);
    if (!gap.empty()) between(gap, opens && done == 0);
    ids.push_back(token->id);
    done = end;
  }
  if (done < text.size()) between(text.substr(done), opens && done == 0);
}

AddedTokens::AddedTokens(const Field& list, const Vocabulary& vocabulary,
                         const Normalizers& normalizers) {
  if (list.is_null()) return;
  // Hugging Face numbers new tokens in order from the vocabulary's size, whatever ids they claim.
  auto next_id = static_cast<int32_t>(vocabulary.token_count());
  NormalizerChain chain(normalizers);
  list.for_each_item([&](const Field& item) {
    const std::string_view content = item["content"].string();
    if (content.empty()) return;
    if (content.size() > kMaxAddedTokenBytes) {
      item["content"].fail_expecting(formatted("a token of at most {} bytes", kMaxAddedTokenBytes));
    }
    std::optional<int32_t> id = find(content);
    if (!id) id = vocabulary.find(content);
    if (!id) id = next_id++;
    const bool is_normalized = item["normalized"].boolean();
    ids_.emplace(content, *id);
    tokens_[*id] = {
        .id = *id,
        .text = std::string(is_normalized ? chain.apply(content) : content),
        .special = item["special"].boolean(),
        .normalized = is_normalized,
        .single_word = item["single_word"].boolean(),
        .strips_left = item["lstrip"].boolean(),
        .strips_right = item["rstrip"].boolean(),
    };
  });
  std::vector<const AddedToken*> raw_tokens;
  std::vector<const AddedToken*> normalized_tokens;
  for (const auto& [id, token] : tokens_) {
    (token.normalized ? normalized_tokens : raw_tokens).push_back(&token);
  }
  raw_ = TokenFinder(raw_tokens);
  normalized_ = TokenFinder(normalized_tokens);
}

std::optional<int32_t> AddedTokens::find(std::string_view content) const {
  const auto found = ids_.find(content);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

const AddedToken* AddedTokens::with_id(int32_t id) const {
  const auto found = tokens_.find(id);
  return found == tokens_.end() ? nullptr : &found->second;
}

}  // namespace tokenmill::tokenizer
