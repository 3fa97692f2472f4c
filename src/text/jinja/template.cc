#include "text/jinja/template.h"

#include <algorithm>

#include "base/error.h"
#include "text/jinja/evaluator.h"
#include "text/jinja/lexer.h"
#include "text/jinja/parser.h"
#include "text/jinja/strings.h"

namespace tokenmill::jinja {

Template::Template(std::string_view source, std::string name) : name_(std::move(name)) {
  if (source.size() > kMaxTemplateBytes) {
    fail("{} has {} bytes, and the limit is {}", name_, source.size(), kMaxTemplateBytes);
  }
  source_ = normalize_newlines(source);
  size_t offset = 0;
  try {
    body_ = parse(source_, offset);
  } catch (const Error& error) {
    fail_at(offset, error.what());
  }
}

std::string Template::render(const Dict& variables, const Limits& limits) const {
  size_t offset = 0;
  try {
    const Budget budget(limits);
    return evaluate_template(body_, variables, offset);
  } catch (const Error& error) {
    fail_at(offset, error.what());
  }
}

void Template::fail_at(size_t offset, std::string_view message) const {
  const std::string_view before = std::string_view(source_).substr(0, offset);
  fail("{}, line {}, column {}: {}", name_, std::ranges::count(before, '\n') + 1,
       count_characters(before.substr(before.rfind('\n') + 1)) + 1, message);
}

}  // namespace tokenmill::jinja
