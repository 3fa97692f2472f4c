#pragma once

#include <optional>
#include <string_view>

#include "text/jinja/value.h"

// Questions about JSON Schemas that have no "$ref" or "allOf" at their top.
namespace tokenmill::schema {

using jinja::Dict;
using jinja::List;
using jinja::Value;

// The types that it names, or none.
List types_of(const Dict& schema);
bool has_type(const Value& value, std::string_view type);
// The only values that "const" and "enum" leave, if it has either.
std::optional<List> listed_values(const Dict& schema);

// A schema for the values that both allow. Fails on a keyword that cannot be combined.
Dict intersection(const Dict& a, const Dict& b);
// True only if no value can be valid under both. `resolve` flattens a property's schema.
bool are_disjoint(const Dict& a, const Dict& b, const std::function<Dict(const Value&)>& resolve);

Value object_with(std::string_view key, Value value);
Value all_of(const Value& a, const Value& b);
bool contains(const List& values, const Value& value);

}  // namespace tokenmill::schema
