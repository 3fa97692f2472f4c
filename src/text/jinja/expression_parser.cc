#include "text/jinja/expression_parser.h"

#include <algorithm>

#include "base/error.h"

namespace tokenmill::jinja {
namespace {

using enum Expression::Kind;

struct Operator {
  std::string_view symbol;
  int level;  // A higher level binds tighter.
  Expression::Kind kind;
};

constexpr int kNotLevel = 2;
constexpr Operator kOperators[] = {{"or", 0, kOr},         {"and", 1, kAnd},
                                   {"==", 3, kComparison}, {"!=", 3, kComparison},
                                   {"<", 3, kComparison},  {"<=", 3, kComparison},
                                   {">", 3, kComparison},  {">=", 3, kComparison},
                                   {"in", 3, kComparison}, {"not in", 3, kComparison},
                                   {"+", 4, kArithmetic},  {"-", 4, kArithmetic},
                                   {"~", 5, kArithmetic},  {"*", 6, kArithmetic},
                                   {"/", 6, kArithmetic},  {"//", 6, kArithmetic},
                                   {"%", 6, kArithmetic},  {"**", 7, kArithmetic}};

const Operator* next_operator(const ExpressionParser& parser) {
  const bool not_in = parser.at("not") && parser.at("in", 1);
  for (const Operator& candidate : kOperators) {
    if (not_in ? candidate.symbol == "not in" : parser.at(candidate.symbol)) return &candidate;
  }
  return nullptr;
}

// A chain like `a + b + c` is parsed by a loop, but evaluated and destroyed by recursion.
void add(Expression& parent, Expression operand) {
  parent.height = std::max(parent.height, operand.height + 1);
  if (parent.height > kMaxRenderDepth) {
    fail("the expression chains more than the limit of {} operations", kMaxRenderDepth);
  }
  parent.operands.push_back(std::move(operand));
}

Expression with(Expression parent, Expression operand) {
  add(parent, std::move(operand));
  return parent;
}

Expression constant(Value value) { return {.value = std::move(value)}; }

}  // namespace

ExpressionParser::ExpressionParser(std::span<const Token> tokens, size_t& offset)
    : tokens_(tokens), offset_(offset) {
  offset_ = peek().offset;
}

const Token& ExpressionParser::peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& ExpressionParser::take() {
  const Token& token = peek();
  ++next_;
  offset_ = peek().offset;
  return token;
}

bool ExpressionParser::at(std::string_view spelling, size_t ahead) const {
  return peek(ahead).kind != Token::kText && peek(ahead).spelling == spelling;
}

bool ExpressionParser::skip(std::string_view spelling) {
  const bool found = at(spelling);
  if (found) take();
  return found;
}

void ExpressionParser::expect(std::string_view spelling) {
  if (!skip(spelling)) fail_expecting(formatted("'{}'", spelling));
}

void ExpressionParser::fail_expecting(std::string_view expected) const {
  if (peek().kind == Token::kEnd) fail("expected {}, but the template ends", expected);
  fail("expected {}, but found '{}'", expected, peek().spelling);
}

Expression ExpressionParser::start(Expression::Kind kind, std::string_view name) const {
  return {kind, peek().offset, name};
}

std::string_view ExpressionParser::take_name() {
  if (peek().kind != Token::kName) fail_expecting("a name");
  return take().spelling;
}

// Skips the comma before an item, or else the closing bracket.
bool ExpressionParser::has_next_item(std::string_view closing, bool first) {
  if (!first && !at(closing) && !skip(",")) fail_expecting(formatted("',' or '{}'", closing));
  return !skip(closing);
}

Expression ExpressionParser::parse_expression() {
  const Nesting nesting = nest();
  Expression result = parse_binary(0);
  while (skip("if")) {
    Expression conditional = start(kConditional);
    add(conditional, parse_binary(0));
    add(conditional, std::move(result));
    add(conditional, skip("else") ? parse_expression() : constant({}));
    result = std::move(conditional);
  }
  return result;
}

Expression ExpressionParser::parse_tuple(bool with_conditional) {
  Expression tuple = start(kTuple);
  do {
    Expression item = with_conditional ? parse_expression() : parse_binary(0);
    if (tuple.operands.empty() && !at(",")) return item;
    add(tuple, std::move(item));
  } while (skip(",") && !at(")") && !at("}}") && !at("%}"));
  return tuple;
}

Expression ExpressionParser::parse_variable() {
  Expression variable = start(kVariable);
  variable.name = take_name();
  variable.value = Value::string(variable.name);
  return variable;
}

Expression ExpressionParser::parse_target() {
  const Nesting nesting = nest();
  Expression tuple = start(kTuple);
  do {
    const bool bracketed = skip("(");
    Expression target = bracketed ? parse_target() : parse_variable();
    if (bracketed) {
      expect(")");
    } else if (skip(".")) {
      target = with(start(kAttribute), std::move(target));
      add(target, constant(Value::string(take_name())));
    }
    if (tuple.operands.empty() && !at(",")) return target;
    add(tuple, std::move(target));
  } while (skip(",") && !at(")") && !at("in"));
  return tuple;
}

// Parses the operators of `level` and above.
Expression ExpressionParser::parse_binary(int level) {
  const Nesting nesting = nest();
  Expression left;
  if (level <= kNotLevel && skip("not")) {
    left = start(kNot);
    add(left, parse_binary(kNotLevel));
  } else {
    left = parse_unary(true);
  }
  bool after_comparison = false;
  for (const Operator* next = next_operator(*this); next != nullptr && next->level >= level;
       next = next_operator(*this)) {
    const bool chained = after_comparison && next->kind == kComparison;
    after_comparison = next->kind == kComparison;
    left = with(start(chained ? kChained : next->kind, next->symbol), std::move(left));
    skip("not");
    take();
    add(left, parse_binary(next->level + 1));
  }
  return left;
}

Expression ExpressionParser::parse_unary(bool with_filters) {
  Expression result;
  if (at("-") || at("+")) {
    const Nesting nesting = nest();
    result = start(kSign);
    result.name = take().spelling;
    add(result, parse_unary(false));
  } else {
    result = parse_postfix(parse_primary());
  }
  while (with_filters && (at("|") || at("is"))) {
    result =
        take().spelling == "|" ? parse_filter(std::move(result)) : parse_test(std::move(result));
  }
  return result;
}

Expression ExpressionParser::parse_primary() {
  if (skip("[")) return parse_collection(kList, "]");
  if (skip("{")) return parse_collection(kDict, "}");
  if (!skip("(")) return parse_literal();
  Expression inner = at(")") ? start(kTuple) : parse_tuple();
  expect(")");
  return inner;
}

Expression ExpressionParser::parse_literal() {
  Expression literal = start(kConstant);
  if (skip("true") || skip("True")) {
    literal.value = Value::boolean(true);
  } else if (skip("false") || skip("False")) {
    literal.value = Value::boolean(false);
  } else if (skip("none") || skip("None")) {
    literal.value = Value::none();
  } else if (peek().kind == Token::kName) {
    return parse_variable();
  } else if (peek().kind != Token::kLiteral) {
    fail_expecting("an expression");
  } else if (peek().value.is_number()) {
    literal.value = take().value;
  } else {
    std::string text;
    while (peek().kind == Token::kLiteral && !peek().value.is_number()) {
      text += take().value.as_string();
    }
    literal.value = Value::string(std::move(text));
  }
  return literal;
}

Expression ExpressionParser::parse_collection(Expression::Kind kind, std::string_view closing) {
  Expression collection = start(kind);
  while (has_next_item(closing, collection.operands.empty())) {
    add(collection, parse_expression());
    if (kind != kDict) continue;
    expect(":");
    add(collection, parse_expression());
  }
  return collection;
}

Expression ExpressionParser::parse_postfix(Expression object) {
  while (true) {
    if (at("(")) {
      const size_t offset = object.offset;
      object = parse_arguments(with({kCall, offset}, std::move(object)));
    } else if (at("[")) {
      object = parse_subscript(std::move(object));
    } else if (skip(".")) {
      const bool index = peek().value.is(Type::kInteger);
      object = with(start(index ? kItem : kAttribute), std::move(object));
      add(object, constant(index ? take().value : Value::string(take_name())));
    } else {
      return object;
    }
  }
}

Expression ExpressionParser::parse_subscript(Expression object) {
  Expression result = with(start(kItem), std::move(object));
  expect("[");
  add(result, at(":") ? constant(Value::none()) : parse_expression());
  if (at(":")) result.kind = kSlice;
  while (result.kind == kSlice && result.operands.size() < 4) {
    const bool given = skip(":") && !at(":") && !at("]");
    add(result, given ? parse_expression() : constant(Value::none()));
  }
  expect("]");
  return result;
}

Expression ExpressionParser::parse_filter(Expression subject) {
  Expression filter = with(start(kFilter), std::move(subject));
  filter.name = take_name();
  return at("(") ? parse_arguments(std::move(filter)) : std::move(filter);
}

Expression ExpressionParser::parse_test(Expression subject) {
  const bool negated = skip("not");
  Expression test = with(start(kTest), std::move(subject));
  test.name = take_name();
  // One argument needs no brackets: `n is divisibleby 3`.
  const bool name =
      peek().kind == Token::kName && !at("else") && !at("or") && !at("and") && !at("if");
  if (at("(")) {
    test = parse_arguments(std::move(test));
  } else if (name || peek().kind == Token::kLiteral || at("[") || at("{")) {
    add(test, parse_postfix(parse_primary()));
  }
  return negated ? with(start(kNot), std::move(test)) : std::move(test);
}

Expression ExpressionParser::parse_argument() {
  if (at("*") || at("**")) {
    Expression unpacked = start(kUnpacked);
    unpacked.name = take().spelling;
    return with(std::move(unpacked), parse_expression());
  }
  if (!at("=", 1)) return parse_expression();
  Expression named = parse_variable();
  named.kind = kNamed;
  expect("=");
  add(named, parse_expression());
  return named;
}

Expression ExpressionParser::parse_arguments(Expression call) {
  expect("(");
  for (bool first = true; has_next_item(")", first); first = false) add(call, parse_argument());
  return call;
}

std::vector<Expression> ExpressionParser::parse_parameters() {
  std::vector<Expression> parameters;
  expect("(");
  while (has_next_item(")", parameters.empty())) {
    parameters.push_back(at("=", 1) ? parse_argument() : parse_variable());
  }
  return parameters;
}

}  // namespace tokenmill::jinja
