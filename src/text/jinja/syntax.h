#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "text/jinja/value.h"

// A parsed template. Names point into its source, and offsets count bytes of it.
namespace tokenmill::jinja {

struct Expression {
  enum Kind {
    kConstant,     // `value`
    kVariable,     // `name`, which `value` holds too
    kList,         // [operands...]
    kTuple,        // (operands...)
    kDict,         // {key, value, key, value...}
    kAttribute,    // object, name
    kItem,         // object, key
    kSlice,        // object, start, stop, step
    kCall,         // function, arguments...
    kFilter,       // subject, arguments...; the filter is `name`
    kTest,         // subject, arguments...; the test is `name`
    kNamed,        // An argument or a macro's parameter: `name` = operand
    kUnpacked,     // Arguments: `name` operand, where `name` is * or **
    kNot,          // operand
    kSign,         // `name` operand
    kArithmetic,   // left `name` right
    kComparison,   // left `name` right; `a < b < c` continues as a kChained on `a < b`
    kChained,      // comparison `name` right
    kAnd,          // left, right
    kOr,           // left, right
    kConditional,  // condition, if true, if false
    kBody,         // The text of the enclosing `filter` or `set` block.
  };

  Kind kind = kConstant;
  size_t offset = 0;
  std::string_view name = {};
  Value value = {};
  std::vector<Expression> operands = {};
  int height = 1;
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  enum Kind {
    kPrint,   // expressions: what to print. Plain text is a constant.
    kIf,      // A block for each condition, and perhaps one more for `else`.
    kFor,     // expressions: target, iterable, condition. blocks: body, `else`.
    kSet,     // expressions: target, value. A block, if it has one, is the value's kBody.
    kFilter,  // expressions: filters applied to the block, as kBody.
    kMacro,   // expressions: its name, then its parameters. blocks: body.
    kCall,    // expressions: the call. blocks: one with the kMacro that it passes as `caller`.
    kWith,    // expressions: target, value, target, value... blocks: body.
    kBreak,
    kContinue,
  };

  Kind kind;
  size_t offset;
  std::vector<Expression> expressions = {};
  std::vector<Block> blocks = {};
  bool recursive = false;  // of a loop
  // A macro takes each of these extra arguments only if its body names it.
  bool takes_caller = false;
  bool takes_varargs = false;
  bool takes_kwargs = false;
};

}  // namespace tokenmill::jinja
