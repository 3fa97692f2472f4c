#include "text/jinja/evaluator.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <span>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"

namespace tokenmill::jinja {
namespace {

// The variables of the template, a macro call, a captured block or one turn of a loop. Only the
// C++ stack owns a scope, so its parent outlives it.
struct Scope : std::enable_shared_from_this<Scope> {
  explicit Scope(const Scope* outer) : parent(outer) {}

  const Scope* parent;
  Dict variables;
};

std::shared_ptr<Scope> scope_inside(const Scope* parent) { return std::make_shared<Scope>(parent); }

// What `loop` needs beyond its position. Those under way are a chain on the C++ stack.
struct OpenLoop {
  const Statement& statement;
  const Scope& scope;
  Value items;
  int64_t depth;
  OpenLoop* outer;
  Value last_changed = {};
};

enum class Flow { kNext, kBreak, kContinue };

class Evaluator {
 public:
  Evaluator(const Dict& variables, size_t& offset) : variables_(variables), offset_(offset) {}

  std::string run(const Block& body) {
    TextBuilder out;
    execute(body, *scope_inside(nullptr), out);
    return out.take();
  }

 private:
  Flow execute(const Block& block, Scope& scope, TextBuilder& out) {
    const Nesting nesting(depth_, kMaxRenderDepth);
    for (const Statement& statement : block) {
      offset_ = statement.offset;
      Budget::spend_steps(1);
      const Flow flow = execute(statement, scope, out);
      if (flow != Flow::kNext) return flow;
    }
    return Flow::kNext;
  }

  Flow execute(const Statement& statement, Scope& scope, TextBuilder& out) {
    switch (statement.kind) {
      case Statement::kIf:
        return execute_if(statement, scope, out);
      case Statement::kFor:
        return execute_for(statement, evaluate(statement.expressions[1], scope), 1, scope, out);
      case Statement::kWith:
        return execute_with(statement, scope, out);
      case Statement::kMacro:
        assign(statement.expressions[0], make_macro(statement, scope), scope);
        return Flow::kNext;
      case Statement::kCall:
        out << to_text(evaluate_call(statement.expressions[0], scope,
                                     make_macro(statement.blocks[0][0], scope)));
        return Flow::kNext;
      case Statement::kBreak:
        return Flow::kBreak;
      case Statement::kContinue:
        return Flow::kContinue;
      default:
        return print_or_set(statement, scope, out);
    }
  }

  Flow print_or_set(const Statement& statement, Scope& scope, TextBuilder& out) {
    if (!statement.blocks.empty()) {
      TextBuilder captured;
      const Flow flow = execute(statement.blocks[0], *scope_inside(&scope), captured);
      if (flow != Flow::kNext) return flow;
      captured_ = Value::string(captured.take());
      offset_ = statement.offset;
    }
    const Value value = evaluate(statement.expressions.back(), scope);
    if (statement.kind == Statement::kSet) {
      assign(statement.expressions[0], value, scope);
    } else if (value.is(Type::kString)) {
      out << value.as_string();
    } else {
      out << to_text(value);
    }
    return Flow::kNext;
  }

  Flow execute_if(const Statement& statement, Scope& scope, TextBuilder& out) {
    for (size_t i = 0; i < statement.blocks.size(); ++i) {
      if (i == statement.expressions.size() ||
          evaluate(statement.expressions[i], scope).is_true()) {
        return execute(statement.blocks[i], scope, out);
      }
    }
    return Flow::kNext;
  }

  Flow execute_with(const Statement& statement, const Scope& scope, TextBuilder& out) {
    const auto inner = scope_inside(&scope);
    for (size_t i = 0; i < statement.expressions.size(); i += 2) {
      assign(statement.expressions[i], evaluate(statement.expressions[i + 1], scope), *inner);
    }
    return execute(statement.blocks[0], *inner, out);
  }

  // The items that pass the loop's condition, which are all that `loop` counts.
  Value loop_items(const Statement& loop, const Value& iterable, const Scope& scope) {
    Value items = Value::list(elements(iterable));
    if (loop.expressions.size() < 3) return items;
    const auto inner = scope_inside(&scope);
    List kept;
    for (const Value& item : items.as_list()) {
      assign(loop.expressions[0], item, *inner);
      if (evaluate(loop.expressions[2], *inner).is_true()) kept.push_back(item);
    }
    return Value::list(std::move(kept));
  }

  Flow execute_for(const Statement& loop, const Value& iterable, int64_t depth, const Scope& scope,
                   TextBuilder& out) {
    const Value items = loop_items(loop, iterable, scope);
    OpenLoop open{loop, scope, items, depth, innermost_loop_};
    innermost_loop_ = &open;  // An exception ends the whole rendering.
    // Jinja runs `else` unless some turn has reached the end of the body.
    bool finished_a_turn = false;
    for (size_t i = 0; i < items.as_list().size(); ++i) {
      offset_ = loop.offset;
      const auto turn = scope_inside(&scope);
      assign(loop.expressions[0], items.as_list()[i], *turn);
      turn->variables.set(loop_name_, Value::loop(items, i));
      const Flow flow = execute(loop.blocks[0], *turn, out);
      if (flow == Flow::kBreak) break;
      finished_a_turn = finished_a_turn || flow == Flow::kNext;
    }
    innermost_loop_ = open.outer;
    if (finished_a_turn || loop.blocks.size() < 2) return Flow::kNext;
    return execute(loop.blocks[1], *scope_inside(&scope), out);
  }

  OpenLoop& open_loop(const Value& loop) const {
    for (OpenLoop* open = innermost_loop_; open != nullptr; open = open->outer) {
      if (&open->items.as_list() == &loop.as_list()) return *open;
    }
    fail("using 'loop' after its end is not supported");
  }

  Value loop_attribute(const Value& loop, const Value& name) const {
    if (name.as_string() == "depth") return Value::integer(open_loop(loop).depth);
    if (name.as_string() == "depth0") return Value::integer(open_loop(loop).depth - 1);
    if (name.as_string() != "changed") return get_attribute(loop, name);
    const auto changed = [this, loop](const Arguments& arguments) {
      const Value now = Value::list(arguments.positional);
      return Value::boolean(!equal(std::exchange(open_loop(loop).last_changed, now), now));
    };
    return Value::function(changed, loop);
  }

  Value recurse(const OpenLoop& loop, const Arguments& arguments) {
    if (!loop.statement.recursive) fail("only a 'recursive' loop can be called");
    if (arguments.positional.size() != 1) fail("'loop' takes one argument");
    const Nesting nesting(depth_, kMaxRenderDepth);
    TextBuilder out;
    execute_for(loop.statement, arguments.positional[0], loop.depth + 1, loop.scope, out);
    return Value::string(out.take());
  }

  void assign(const Expression& target, const Value& value, Scope& scope) {
    if (target.kind == Expression::kVariable) return scope.variables.set(target.value, value);
    if (target.kind == Expression::kAttribute) {
      return evaluate(target.operands[0], scope)
          .as_namespace()
          .set(target.operands[1].value, value);
    }
    const List items = elements(value);
    if (items.size() != target.operands.size()) {
      fail("cannot unpack {} values into {} names", items.size(), target.operands.size());
    }
    for (size_t i = 0; i < items.size(); ++i) assign(target.operands[i], items[i], scope);
  }

  Value make_macro(const Statement& macro, Scope& scope) {
    const auto call = [this, &macro, home = scope.weak_from_this()](const Arguments& arguments) {
      return call_macro(macro, home.lock().get(), arguments);
    };
    return Value::function(call);
  }

  Value call_macro(const Statement& macro, const Scope* home, const Arguments& arguments) {
    if (home == nullptr) {
      fail("calling '{}' after the end of the block that defines it is not supported",
           macro.expressions[0].name);
    }
    const Nesting nesting(depth_, kMaxRenderDepth);
    const auto scope = scope_inside(home);
    bind_parameters(macro, arguments, *scope);
    TextBuilder out;
    execute(macro.blocks[0], *scope, out);
    return Value::string(out.take());
  }

  void bind_parameters(const Statement& macro, const Arguments& arguments, Scope& scope) {
    const auto parameters = std::span(macro.expressions).subspan(1);
    const auto& [positional, named] = arguments;
    const size_t in_order = std::min(positional.size(), parameters.size());
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Expression& parameter = parameters[i];
      const Value* given = i < in_order ? &positional[i] : named.find(parameter.name);
      scope.variables.set(parameter.value, given != nullptr ? *given
                                           : parameter.operands.empty()
                                               ? Value::undefined(std::string(parameter.name))
                                               : evaluate(parameter.operands[0], scope));
    }
    List varargs(positional.begin() + in_order, positional.end());
    Dict kwargs;
    for (const auto& [name, value] : named) {
      Budget::spend_steps(parameters.size());
      const std::string_view text = name.as_string();
      if (macro.takes_caller && text == "caller") {
        scope.variables.set(name, value);
      } else if (std::ranges::count(parameters.subspan(in_order), text, &Expression::name) == 0) {
        kwargs.set(name, value);
      }
    }
    if ((!varargs.empty() && !macro.takes_varargs) || (kwargs.size() > 0 && !macro.takes_kwargs)) {
      fail("the macro '{}' got an argument for which it has no parameter",
           macro.expressions[0].name);
    }
    if (macro.takes_kwargs) scope.variables.set("kwargs", Value::dict(std::move(kwargs)));
    if (macro.takes_varargs) {
      scope.variables.set("varargs", Value::list(std::move(varargs), Type::kTuple));
    }
  }

  // An exception skips the last step, and so leaves `offset_` at the innermost expression.
  Value evaluate(const Expression& expression, const Scope& scope) {
    const size_t outer = std::exchange(offset_, expression.offset);
    const Nesting nesting(depth_, kMaxRenderDepth);
    Budget::spend_steps(1);
    Value value = dispatch(expression, scope);
    offset_ = outer;
    return value;
  }

  Value dispatch(const Expression& expression, const Scope& scope) {
    using enum Expression::Kind;
    switch (expression.kind) {
      case kConstant:
        return expression.value;
      case kBody:
        return std::move(captured_);
      case kVariable:
        return look_up(expression.name, scope);
      case kCall:
      case kFilter:
      case kTest:
        return evaluate_call(expression, scope);
      case kAnd:
      case kOr:
      case kConditional:
        return evaluate_choice(expression, scope);
      case kComparison:
      case kChained: {
        Value right;
        return Value::boolean(evaluate_comparison(expression, scope, right));
      }
      default: {
        List operands;
        operands.reserve(expression.operands.size());
        for (const Expression& operand : expression.operands) {
          operands.push_back(evaluate(operand, scope));
        }
        return combine(expression, std::move(operands));
      }
    }
  }

  // The operations that need all their operands.
  Value combine(const Expression& expression, List operands) const {
    using enum Expression::Kind;
    switch (expression.kind) {
      case kAttribute:
        if (operands[0].is(Type::kLoop)) return loop_attribute(operands[0], operands[1]);
        return get_attribute(operands[0], operands[1]);
      case kItem:
        return get_item(operands[0], operands[1]);
      case kSlice:
        return get_slice(operands[0], operands[1], operands[2], operands[3]);
      case kNot:
        return Value::boolean(!operands[0].is_true());
      case kSign:
        if (!operands[0].is_number()) operands[0].fail_expecting("a number");
        return calculate("*", operands[0], Value::integer(expression.name == "-" ? -1 : 1));
      case kArithmetic:
        return calculate(expression.name, operands[0], operands[1]);
      case kDict: {
        Dict entries;
        for (size_t i = 0; i < operands.size(); i += 2) entries.set(operands[i], operands[i + 1]);
        return Value::dict(std::move(entries));
      }
      default:
        return Value::list(std::move(operands),
                           expression.kind == kList ? Type::kList : Type::kTuple);
    }
  }

  Value evaluate_choice(const Expression& choice, const Scope& scope) {
    Value first = evaluate(choice.operands[0], scope);
    if (choice.kind == Expression::kConditional) {
      return evaluate(choice.operands[first.is_true() ? 1 : 2], scope);
    }
    if (first.is_true() == (choice.kind == Expression::kOr)) return first;
    return evaluate(choice.operands[1], scope);
  }

  // Leaves its right operand in `right`, which is the left operand of the next in a chain.
  bool evaluate_comparison(const Expression& comparison, const Scope& scope, Value& right) {
    Value left;
    if (comparison.kind == Expression::kComparison) {
      left = evaluate(comparison.operands[0], scope);
    } else if (const Nesting nesting(depth_, kMaxRenderDepth);
               !evaluate_comparison(comparison.operands[0], scope, left)) {
      return false;
    }
    right = evaluate(comparison.operands[1], scope);
    return compare(comparison.name, left, right);
  }

  void add_argument(const Expression& argument, const Scope& scope, Arguments& arguments) {
    if (argument.kind == Expression::kNamed) {
      arguments.named.set(argument.value, evaluate(argument.operands[0], scope));
    } else if (argument.kind != Expression::kUnpacked) {
      arguments.positional.push_back(evaluate(argument, scope));
    } else if (const Value many = evaluate(argument.operands[0], scope); argument.name == "*") {
      const Value all =
          calculate("+", Value::list(std::move(arguments.positional)), Value::list(elements(many)));
      arguments.positional = all.as_list();
    } else {
      for (const auto& [name, value] : many.as_dict()) arguments.named.set(name, value);
    }
  }

  Value evaluate_call(const Expression& call, const Scope& scope, const Value& caller = {}) {
    const Value subject = evaluate(call.operands[0], scope);
    Arguments arguments;
    for (const Expression& argument : std::span(call.operands).subspan(1)) {
      add_argument(argument, scope, arguments);
    }
    if (caller.is(Type::kFunction)) arguments.named.set("caller", caller);
    if (call.kind == Expression::kCall && subject.is(Type::kLoop)) {
      return recurse(open_loop(subject), arguments);
    }
    if (call.kind == Expression::kCall) return subject.as_function()(arguments);
    if (call.kind == Expression::kFilter) return apply_filter(call.name, subject, arguments);
    return Value::boolean(apply_test(call.name, subject, arguments));
  }

  Value look_up(std::string_view name, const Scope& innermost) {
    for (const Scope* scope = &innermost; scope != nullptr; scope = scope->parent) {
      Budget::spend_steps(1);
      if (const Value* found = scope->variables.find(name)) return *found;
    }
    if (const Value* found = variables_.find(name)) return *found;
    if (const Builtin* global = find_global(name)) return as_function(*global, {});
    if (name != "namespace") return Value::undefined(std::string(name));
    return Value::function([this](const Arguments& arguments) {
      return Value::name_space(namespaces_.emplace_back(make_dict(arguments)));
    });
  }

  const Dict& variables_;
  size_t& offset_;
  int depth_ = 0;
  OpenLoop* innermost_loop_ = nullptr;
  const Value loop_name_ = Value::string("loop");
  Value captured_;  // From the end of a block until its kBody, which is always evaluated first.
  std::deque<Dict> namespaces_;
};

}  // namespace

std::string evaluate_template(const Block& body, const Dict& variables, size_t& offset) {
  return Evaluator(variables, offset).run(body);
}

}  // namespace tokenmill::jinja
