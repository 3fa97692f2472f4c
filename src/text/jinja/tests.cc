// What may follow `is`.

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"

namespace tokenmill::jinja {
namespace {

template <Type... Types>
Value has_type(const Call& call) {
  return Value::boolean((call.self.is(Types) || ...));
}

template <bool Wanted>
Value is_boolean(const Call& call) {
  return Value::boolean(call.self.is_same_object(Value::boolean(Wanted)));
}

template <char... Symbol>
Value compares(const Call& call) {
  static constexpr char kSymbol[] = {Symbol..., '\0'};
  return Value::boolean(compare(kSymbol, call.self, call[0]));
}

Value leaves_remainder(const Value& number, const Value& divisor, int remainder) {
  return Value::boolean(equal(calculate("%", number, divisor), Value::integer(remainder)));
}

template <int Remainder>
Value has_parity(const Call& call) {
  return leaves_remainder(call.self, Value::integer(2), Remainder);
}

template <bool (*Wanted)(char32_t), bool (*Other)(char32_t)>
Value has_case(const Call& call) {
  return Value::boolean(has_only_case(to_text(call.self), Wanted, Other));
}

using enum Type;

// Jinja's undefined value can be called, measured and iterated over, as far as these can tell.
constexpr Builtin kTests[] = {
    {"defined", "", [](const Call& call) { return Value::boolean(!call.self.is(kUndefined)); }},
    {"undefined", "", has_type<kUndefined>},
    {"none", "", has_type<kNone>},
    {"string", "", has_type<kString>},
    {"mapping", "", has_type<kDict>},
    {"boolean", "", has_type<kBool>},
    {"integer", "", has_type<kInteger>},
    {"float", "", has_type<kFloat>},
    {"number", "", has_type<kBool, kInteger, kFloat>},
    {"sequence", "", has_type<kString, kList, kTuple, kDict, kUndefined>},
    {"iterable", "", has_type<kString, kList, kTuple, kDict, kUndefined, kGenerator, kLoop>},
    {"callable", "", has_type<kFunction, kLoop, kUndefined>},
    {"true", "", is_boolean<true>},
    {"false", "", is_boolean<false>},
    {"even", "", has_parity<0>},
    {"odd", "", has_parity<1>},
    {"divisibleby", "num",
     [](const Call& call) { return leaves_remainder(call.self, call[0], 0); }},
    {"lower", "", has_case<is_lower, is_upper>},
    {"upper", "", has_case<is_upper, is_lower>},
    {"sameas", "other",
     [](const Call& call) { return Value::boolean(call.self.is_same_object(call[0])); }},
    {"in", "seq", compares<'i', 'n'>},
    {"==", "other", compares<'=', '='>},
    {"eq", "other", compares<'=', '='>},
    {"equalto", "other", compares<'=', '='>},
    {"!=", "other", compares<'!', '='>},
    {"ne", "other", compares<'!', '='>},
    {"<", "other", compares<'<'>},
    {"lt", "other", compares<'<'>},
    {"lessthan", "other", compares<'<'>},
    {"<=", "other", compares<'<', '='>},
    {"le", "other", compares<'<', '='>},
    {">", "other", compares<'>'>},
    {"gt", "other", compares<'>'>},
    {"greaterthan", "other", compares<'>'>},
    {">=", "other", compares<'>', '='>},
    {"ge", "other", compares<'>', '='>},
};

}  // namespace

const Builtin* find_test(std::string_view name) { return find_builtin(kTests, name); }

}  // namespace tokenmill::jinja
