#include "decode/grammar_text.h"

#include <algorithm>

#include "base/error.h"
#include "text/jinja/printing.h"
#include "text/tokenizer.h"

namespace tokenmill {
namespace {

constexpr int kMaxDepth = 64;
constexpr size_t kMaxRegexBytes = 16384;  // compiling takes more than linear time
constexpr std::string_view kJson = "%json";

void enter(int& depth) {
  if (++depth > kMaxDepth) fail("it nests more than {} levels deep", kMaxDepth);
}

// The size of a string or a regular expression, which ends with the character that begins it.
size_t quoted_size(std::string_view text) {
  size_t size = 1;
  while (size < text.size() && text[size] != text[0]) size += text[size] == '\\' ? 2 : 1;
  return std::min(size + 1, text.size());
}

size_t object_size(std::string_view text) {
  int depth = 0;
  for (size_t at = 0; at < text.size(); at += text[at] == '"' ? quoted_size(text.substr(at)) : 1) {
    depth += text[at] == '{';
    if (text[at] == '}' && --depth == 0) return at + 1;
  }
  fail("a %json is not followed by a whole JSON object");
}

}  // namespace

void check_regex_limits(std::string_view regex) {
  if (regex.size() > kMaxRegexBytes) fail("a pattern has more than {} bytes", kMaxRegexBytes);
  int depth = 0;
  bool in_class = false;
  for (size_t at = 0; at < regex.size(); at += regex[at] == '\\' ? 2 : 1) {
    in_class = in_class ? regex[at] != ']' : regex[at] == '[';
    if (!in_class && regex[at] == '(') enter(depth);
    if (!in_class && regex[at] == ')' && depth > 0) --depth;
  }
}

LarkParts split_lark(std::string_view text, const Tokenizer& tokenizer) {
  LarkParts parts;
  int depth = 0;
  const auto take = [&](size_t size) {
    const std::string_view taken = text.substr(0, size);
    text.remove_prefix(taken.size());
    return taken;
  };
  while (!text.empty()) {
    if (text.starts_with('#') || text.starts_with("//")) {
      parts.grammar += take(text.find('\n'));
    } else if (text.starts_with('"') || text.starts_with('/')) {
      const std::string_view quoted = take(quoted_size(text));
      if (quoted.starts_with('/')) check_regex_limits(quoted);
      parts.grammar += quoted;
    } else if (text.starts_with(kJson)) {
      take(kJson.size());
      const std::string name = formatted("json-{}", parts.schemas.size());
      parts.schemas.emplace_back(name, take(object_size(text)));
      parts.grammar += formatted("@{} ", name);
    } else if (text.starts_with('<') && !text.starts_with("<[")) {
      const std::string_view name = take(std::min(text.find_first_of(">\n"), text.size()) + 1);
      const auto id = tokenizer.token_id(name);
      if (!id) fail("the vocabulary has no token {}", name);
      parts.grammar += formatted("<[{}]>", *id);
    } else if (text.starts_with("temperature") && depth > 0 &&
               text.substr(std::min(text.find_first_not_of(' ', 11), text.size()))
                   .starts_with('=')) {
      fail("the rule option \"temperature\" is not supported");
    } else {
      if (std::string_view("([{").find(text[0]) != std::string_view::npos) enter(depth);
      if (std::string_view(")]}").find(text[0]) != std::string_view::npos && depth > 0) --depth;
      parts.grammar += take(1);
    }
  }
  return parts;
}

std::string lark_for_regex(std::string_view regex) {
  std::string lark = "start: /";
  for (size_t at = 0; at < regex.size(); ++at) {
    if (regex[at] == '\\' && at + 1 == regex.size()) fail("it ends in a lone backslash");
    const bool is_escaped = regex[at] == '\\';
    const char c = regex[is_escaped ? ++at : at];
    if (is_escaped || c == '/' || c == '\n' || c == '\r') lark += '\\';
    lark += c == '\n' ? 'n' : c == '\r' ? 'r' : c;
  }
  return lark + '/';
}

std::string lark_literal(std::string_view text) {
  return jinja::to_json(jinja::Value::string(text), {});
}

}  // namespace tokenmill
