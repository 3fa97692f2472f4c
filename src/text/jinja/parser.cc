#include "text/jinja/parser.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "text/jinja/expression_parser.h"

namespace tokenmill::jinja {
namespace {

class Parser {
 public:
  Parser(std::span<const Token> tokens, size_t& offset) : in_(tokens, offset) {}

  Block parse_template() {
    Block body = parse_statements();
    if (in_.skip("{%")) fail("'{}' belongs to no open block", in_.peek().spelling);
    return body;
  }

 private:
  // Stops before a tag that continues or ends a block.
  Block parse_statements() {
    const Nesting nesting = in_.nest();
    Block block;
    while (in_.peek().kind != Token::kEnd && !at_block_boundary()) {
      Statement& statement = block.emplace_back(Statement{Statement::kPrint, in_.peek().offset});
      if (in_.skip("{%")) {
        parse_tag(statement);
        in_.expect("%}");
      } else if (in_.skip("{{")) {
        statement.expressions.push_back(in_.parse_tuple());
        in_.expect("}}");
      } else {
        statement.expressions.push_back({.offset = statement.offset, .value = in_.take().value});
      }
    }
    return block;
  }

  bool at_block_boundary() const {
    return in_.at("{%") &&
           (in_.at("else", 1) || in_.at("elif", 1) || in_.peek(1).spelling.starts_with("end"));
  }

  void parse_tag(Statement& statement) {
    if (in_.skip("if")) return parse_if(statement);
    if (in_.skip("for")) return parse_for(statement);
    if (in_.skip("set")) return parse_set(statement);
    if (in_.skip("macro")) return parse_macro(statement);
    if (in_.skip("call")) return parse_call(statement);
    if (in_.skip("with")) return parse_with(statement);
    if (in_.at("filter") || in_.at("generation")) return parse_filter(statement);
    if (in_.at("break") || in_.at("continue")) {
      if (!in_loop_) fail("'{}' is not inside a loop", in_.peek().spelling);
      statement.kind = in_.take().spelling == "break" ? Statement::kBreak : Statement::kContinue;
      return;
    }
    if (in_.peek().kind != Token::kName) in_.fail_expecting("the name of a tag");
    fail("the tag '{}' is not supported", in_.peek().spelling);
  }

  // Reads from the end of one tag to the name of the next, which should be `end` or a branch.
  void parse_body(Statement& statement, bool in_loop, std::string_view end) {
    in_.skip(":");
    in_.expect("%}");
    const bool outer = std::exchange(in_loop_, in_loop);
    statement.blocks.push_back(parse_statements());
    in_loop_ = outer;
    if (!in_.skip("{%")) in_.fail_expecting(formatted("'{}'", end));
  }

  void parse_last_body(Statement& statement, bool in_loop, std::string_view end) {
    parse_body(statement, in_loop, end);
    in_.expect(end);
  }

  void parse_else(Statement& statement, std::string_view end) {
    if (in_.skip("else")) parse_body(statement, in_loop_, end);
    in_.expect(end);
  }

  void parse_if(Statement& statement) {
    statement.kind = Statement::kIf;
    do {
      statement.expressions.push_back(in_.parse_tuple());
      parse_body(statement, in_loop_, "endif");
    } while (in_.skip("elif"));
    parse_else(statement, "endif");
  }

  void parse_for(Statement& statement) {
    statement.kind = Statement::kFor;
    statement.expressions.push_back(in_.parse_target());
    in_.expect("in");
    statement.expressions.push_back(in_.parse_tuple(false));
    if (in_.skip("if")) statement.expressions.push_back(in_.parse_expression());
    statement.recursive = in_.skip("recursive");
    parse_body(statement, true, "endfor");
    parse_else(statement, "endfor");
  }

  Expression parse_body_filters(bool starts_with_filter) {
    Expression result{Expression::kBody};
    while (std::exchange(starts_with_filter, false) || in_.skip("|")) {
      result = in_.parse_filter(std::move(result));
    }
    return result;
  }

  void parse_set(Statement& statement) {
    statement.kind = Statement::kSet;
    statement.expressions.push_back(in_.parse_target());
    if (in_.skip("=")) return statement.expressions.push_back(in_.parse_tuple());
    statement.expressions.push_back(parse_body_filters(false));
    parse_last_body(statement, in_loop_, "endset");
  }

  // `generation` marks the assistant's text for training, and prints it as it is.
  void parse_filter(Statement& statement) {
    statement.kind = Statement::kFilter;
    const bool filtered = in_.take().spelling == "filter";
    statement.expressions.push_back(parse_body_filters(filtered));
    parse_last_body(statement, in_loop_, filtered ? "endfilter" : "endgeneration");
  }

  void parse_macro(Statement& statement) {
    statement.kind = Statement::kMacro;
    statement.expressions.push_back(in_.parse_variable());
    parse_parameters(statement);
    parse_macro_body(statement, "endmacro");
  }

  void parse_call(Statement& statement) {
    statement.kind = Statement::kCall;
    Statement caller{Statement::kMacro, statement.offset};
    caller.expressions.push_back({.name = "caller"});
    if (in_.at("(")) parse_parameters(caller);
    statement.expressions.push_back(in_.parse_expression());
    if (statement.expressions[0].kind != Expression::kCall) in_.fail_expecting("a call's '('");
    parse_macro_body(caller, "endcall");
    statement.blocks.emplace_back().push_back(std::move(caller));
  }

  void parse_parameters(Statement& macro) {
    for (Expression& parameter : in_.parse_parameters()) {
      macro.expressions.push_back(std::move(parameter));
    }
  }

  void parse_macro_body(Statement& macro, std::string_view end) {
    const Token* first = &in_.peek();
    parse_last_body(macro, false, end);
    const auto names = [&](std::string_view name) {
      return std::ranges::count(macro.expressions, name, &Expression::name) == 0 &&
             std::any_of(first, &in_.peek(), [name](const Token& token) {
               return token.kind == Token::kName && token.spelling == name;
             });
    };
    macro.takes_caller = names("caller");
    macro.takes_varargs = names("varargs");
    macro.takes_kwargs = names("kwargs");
  }

  void parse_with(Statement& statement) {
    statement.kind = Statement::kWith;
    while (!in_.at("%}")) {
      if (!statement.expressions.empty()) in_.expect(",");
      statement.expressions.push_back(in_.parse_target());
      in_.expect("=");
      statement.expressions.push_back(in_.parse_expression());
    }
    parse_last_body(statement, in_loop_, "endwith");
  }

  ExpressionParser in_;
  bool in_loop_ = false;
};

}  // namespace

Block parse(std::string_view source, size_t& offset) {
  const std::vector<Token> tokens = tokenize(source, offset);
  return Parser(tokens, offset).parse_template();
}

}  // namespace tokenmill::jinja
