#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "text/jinja/formatting.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace tokenmill::jinja {
namespace {

bool both(Type type, const Value& left, const Value& right) {
  return left.is(type) && right.is(type);
}

bool are_like_sequences(const Value& left, const Value& right) {
  return left.is_sequence() && left.type() == right.type();
}

[[noreturn]] void fail_operands(std::string_view symbol, const Value& left, const Value& right) {
  fail("cannot apply '{}' to {} and {}", symbol, left.description(), right.description());
}

int64_t checked(char symbol, int64_t left, int64_t right) {
  int64_t result = 0;
  if (symbol == '+'   ? __builtin_add_overflow(left, right, &result)
      : symbol == '-' ? __builtin_sub_overflow(left, right, &result)
                      : __builtin_mul_overflow(left, right, &result)) {
    fail("{} {} {} does not fit in 64 bits", left, symbol, right);
  }
  return result;
}

int64_t power(int64_t base, int64_t exponent) {
  if (exponent == 0) return 1;
  const int64_t root = power(base, exponent / 2);
  return checked('*', root, exponent % 2 == 1 ? checked('*', root, base) : root);
}

int64_t calculate_integers(std::string_view symbol, int64_t left, int64_t right) {
  if (symbol == "**") return power(left, right);
  if (symbol != "%" && symbol != "//") return checked(symbol[0], left, right);
  if (right == -1) return symbol == "%" ? 0 : checked('-', 0, left);
  // Python rounds a quotient down, where C++ rounds it towards zero.
  const bool rounded_up = left % right != 0 && (left < 0) != (right < 0);
  return symbol == "%" ? left % right + (rounded_up ? right : 0) : left / right - rounded_up;
}

double calculate_reals(std::string_view symbol, double left, double right) {
  if (symbol == "+") return left + right;
  if (symbol == "-") return left - right;
  if (symbol == "*") return left * right;
  if (symbol == "/") return left / right;
  if (symbol == "**") return std::pow(left, right);
  double remainder = std::fmod(left, right);
  if (remainder != 0 && (remainder < 0) != (right < 0)) remainder += right;
  return symbol == "%" ? std::copysign(remainder, right) : std::round((left - remainder) / right);
}

Value calculate_numbers(std::string_view symbol, const Value& left, const Value& right) {
  if ((symbol[0] == '/' || symbol == "%") && !right.is_true()) fail("division by zero");
  const bool fractional = symbol == "/" || (symbol == "**" && right.as_real() < 0);
  if (left.is_integral() && right.is_integral() && !fractional) {
    return Value::integer(calculate_integers(symbol, left.as_integer(), right.as_integer()));
  }
  return Value::real(calculate_reals(symbol, left.as_real(), right.as_real()));
}

Value add_strings(const Value& left, const Value& right) {
  if (!left.is_markup() && !right.is_markup()) {
    return Value::string(left.as_string() + right.as_string());
  }
  const auto safe = [](const Value& side) {
    return side.is_markup() ? side.as_string() : escape_html(side.as_string());
  };
  return Value::markup(safe(left) + safe(right));
}

// Reserves first, so that a list too large is refused before it is built.
void extend(List& items, const List& more, Reservation& memory) {
  memory.grow(more.size() * sizeof(Value));
  items.insert(items.end(), more.begin(), more.end());
}

Value add_sequences(const Value& left, const Value& right) {
  Reservation memory;
  List items;
  extend(items, left.as_list(), memory);
  extend(items, right.as_list(), memory);
  return Value::list(std::move(items), left.type());
}

Value repeat(const Value& part, int64_t count) {
  if (!part.is_true() || count < 0) count = 0;
  if (part.is(Type::kString)) {
    TextBuilder out;
    Budget::check_text_size(count);
    while (count-- > 0) out << part.as_string();
    return Value::string(out.take());
  }
  Reservation memory;
  List items;
  while (count-- > 0) extend(items, part.as_list(), memory);
  return Value::list(std::move(items), part.type());
}

bool can_repeat(const Value& part, const Value& count) {
  return count.is_integral() &&
         (part.is(Type::kString) || part.is(Type::kList) || part.is(Type::kTuple));
}

}  // namespace

bool equal(const Value& left, const Value& right) {
  Budget::spend_steps(1);
  if ((left.is_number() && right.is_number()) || both(Type::kString, left, right)) {
    return order(left, right) == 0;
  }
  if (are_like_sequences(left, right)) {
    return std::ranges::equal(left.as_list(), right.as_list(), equal);
  }
  if (both(Type::kDict, left, right)) {
    if (left.as_dict().size() != right.as_dict().size()) return false;
    for (const auto& [key, value] : left.as_dict()) {
      const Value* other = right.as_dict().find(key);
      if (other == nullptr || !equal(value, *other)) return false;
    }
    return true;
  }
  return both(Type::kUndefined, left, right) || left.is_same_object(right);
}

std::partial_ordering order(const Value& left, const Value& right) {
  Budget::spend_steps(1);
  if (left.is_integral() && right.is_integral()) return left.as_integer() <=> right.as_integer();
  if (left.is_number() && right.is_number()) return left.as_real() <=> right.as_real();
  if (both(Type::kString, left, right)) {
    Budget::spend_bytes(std::min(left.as_string().size(), right.as_string().size()));
    return left.as_string() <=> right.as_string();
  }
  if (!are_like_sequences(left, right)) fail_operands("<", left, right);
  const List& first = left.as_list();
  const List& second = right.as_list();
  for (size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    if (!equal(first[i], second[i])) return order(first[i], second[i]);
  }
  return first.size() <=> second.size();
}

bool contains(const Value& container, const Value& item) {
  if (container.is(Type::kUndefined)) return false;
  if (container.is(Type::kDict)) return container.as_dict().find(item) != nullptr;
  if (both(Type::kString, container, item)) {
    return find_first(container.as_string(), item.as_string()) != kNotFound;
  }
  if (!container.is_sequence()) fail_operands("in", item, container);
  for (const Value& other : container.as_list()) {
    if (equal(item, other)) return true;
  }
  return false;
}

bool compare(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "==" || symbol == "!=") return equal(left, right) == (symbol == "==");
  if (symbol.ends_with("in")) return contains(right, left) == (symbol == "in");
  const std::partial_ordering result = order(left, right);
  if (result == 0) return symbol.ends_with('=');
  return symbol[0] == '<' ? result < 0 : result > 0;
}

Value calculate(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "~") return Value::string(to_text(left) + to_text(right));
  if (left.is_number() && right.is_number()) return calculate_numbers(symbol, left, right);
  if (symbol == "+" && both(Type::kString, left, right)) return add_strings(left, right);
  if (symbol == "+" && are_like_sequences(left, right)) return add_sequences(left, right);
  if (symbol == "*" && can_repeat(left, right)) return repeat(left, right.as_integer());
  if (symbol == "*" && can_repeat(right, left)) return repeat(right, left.as_integer());
  if (symbol == "%" && left.is(Type::kString)) {
    return Value::string(format_with_percent(left.as_string(), right));
  }
  fail_operands(symbol, left, right);
}

int64_t truncated(const Value& number) {
  if (number.is_integral()) return number.as_integer();
  const double real = number.as_real();
  if (std::isnan(real) || std::abs(real) >= 0x1p63) {
    fail("{} does not fit in a 64-bit integer", to_text(number));
  }
  return static_cast<int64_t>(real);
}

}  // namespace tokenmill::jinja
