#pragma once

#include <compare>
#include <cstdint>
#include <string_view>

#include "text/jinja/value.h"

// Python's operators. Each fails where Python raises an exception.
namespace tokenmill::jinja {

bool equal(const Value& left, const Value& right);
std::partial_ordering order(const Value& left, const Value& right);
bool contains(const Value& container, const Value& item);

// `symbol` is one of == != < <= > >= in, or "not in".
bool compare(std::string_view symbol, const Value& left, const Value& right);

// `symbol` is one of + - * / // % ** ~. An integer that leaves 64 bits is an error.
Value calculate(std::string_view symbol, const Value& left, const Value& right);

// Python's int() of a number.
int64_t truncated(const Value& number);

}  // namespace tokenmill::jinja
