#pragma once

#include <string>
#include <string_view>

#include "text/jinja/budget.h"
#include "text/jinja/syntax.h"
#include "text/jinja/value.h"

namespace tokenmill::jinja {

// A Jinja template, under the settings that transformers uses for chat templates. It reaches
// nothing but its variables and the clock, and one instance serves many threads.
class Template {
 public:
  // Errors start with `name`, followed by the line and the column.
  Template(std::string_view source, std::string name);
  Template(const Template&) = delete;
  Template& operator=(const Template&) = delete;

  std::string render(const Dict& variables, const Limits& limits = {}) const;

 private:
  [[noreturn]] void fail_at(size_t offset, std::string_view message) const;

  std::string name_;
  std::string source_;
  Block body_;
};

}  // namespace tokenmill::jinja
