#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

namespace tokenmill::jinja {

// Walks over tokens, and parses the expressions among them. It keeps `offset` at the next token,
// which is where any error lies.
class ExpressionParser {
 public:
  ExpressionParser(std::span<const Token> tokens, size_t& offset);

  const Token& peek(size_t ahead = 0) const;
  const Token& take();
  // These match the spelling of a name or a symbol.
  bool at(std::string_view spelling, size_t ahead = 0) const;
  bool skip(std::string_view spelling);
  void expect(std::string_view spelling);
  [[noreturn]] void fail_expecting(std::string_view expected) const;

  Nesting nest() { return {depth_, kMaxSyntaxDepth}; }

  Expression parse_expression();
  // An expression, or a tuple without brackets. In a `for` tag, an `if` is not part of it.
  Expression parse_tuple(bool with_conditional = true);
  Expression parse_variable();
  // What a `for` or a `set` assigns to: a name, a namespace's attribute, or a tuple of targets.
  Expression parse_target();
  // The filter whose name comes next.
  Expression parse_filter(Expression subject);
  // A macro's parameters in their brackets, as kVariable or kNamed.
  std::vector<Expression> parse_parameters();

 private:
  Expression start(Expression::Kind kind, std::string_view name = {}) const;
  std::string_view take_name();
  bool has_next_item(std::string_view closing, bool first);

  Expression parse_binary(int level);
  Expression parse_unary(bool with_filters);
  Expression parse_primary();
  Expression parse_literal();
  Expression parse_collection(Expression::Kind kind, std::string_view closing);
  Expression parse_postfix(Expression object);
  Expression parse_subscript(Expression object);
  Expression parse_test(Expression subject);
  Expression parse_argument();
  Expression parse_arguments(Expression call);

  std::span<const Token> tokens_;
  size_t next_ = 0;
  size_t& offset_;
  int depth_ = 0;
};

}  // namespace tokenmill::jinja
