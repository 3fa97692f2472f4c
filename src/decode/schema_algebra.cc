#include "decode/schema_algebra.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "text/jinja/printing.h"

namespace tokenmill::schema {
namespace {

using jinja::Type;

bool are_equal(const Value& a, const Value& b) {
  const auto is_number = [](const Value& value) { return has_type(value, "number"); };
  if (is_number(a) && is_number(b)) return a.as_real() == b.as_real();
  if (a.type() != b.type()) return false;
  if (a.is(Type::kString)) return a.as_string() == b.as_string();
  jinja::JsonStyle style;
  style.sort_keys = true;
  return jinja::to_json(a, style) == jinja::to_json(b, style);
}

List in_both(List a, const List& b) {
  std::erase_if(a, [&](const Value& value) { return !contains(b, value); });
  return a;
}

// Every integer is a number.
List common_types(const Dict& a, const Dict& b) {
  const auto widened = [](List types) {
    if (contains(types, Value::string("number"))) types.push_back(Value::string("integer"));
    return types;
  };
  return in_both(widened(types_of(a)), widened(types_of(b)));
}

// What one of the two says of a property.
Value property_in(const Dict& schema, const Value& name) {
  const Value* properties = schema.find("properties");
  const Value* named = properties == nullptr ? nullptr : properties->as_dict().find(name);
  const Value* found = named != nullptr ? named : schema.find("additionalProperties");
  return found != nullptr ? *found : Value::boolean(true);
}

Value combine(const std::string& keyword, const Value& a, const Value& b) {
  if (are_equal(a, b)) return a;
  if (keyword.starts_with("min") || keyword == "exclusiveMinimum") {
    return a.as_real() > b.as_real() ? a : b;
  }
  if (keyword.starts_with("max") || keyword == "exclusiveMaximum") {
    return a.as_real() < b.as_real() ? a : b;
  }
  if (keyword == "enum") return Value::list(in_both(a.as_list(), b.as_list()));
  if (keyword == "items" || keyword == "additionalProperties") return all_of(a, b);
  if (keyword != "required") fail("two different \"{}\" cannot be combined", keyword);
  List names = a.as_list();
  names.insert(names.end(), b.as_list().begin(), b.as_list().end());
  return Value::list(std::move(names));
}

}  // namespace

bool contains(const List& values, const Value& value) {
  return std::ranges::any_of(values, [&](const Value& other) { return are_equal(other, value); });
}

Value object_with(std::string_view key, Value value) {
  Dict object;
  object.set(key, std::move(value));
  return Value::dict(std::move(object));
}

Value all_of(const Value& a, const Value& b) {
  if (a.is(Type::kBool)) return a.is_true() ? b : a;
  if (b.is(Type::kBool)) return b.is_true() ? a : b;
  return object_with("allOf", Value::list({a, b}));
}

List types_of(const Dict& schema) {
  const Value* type = schema.find("type");
  return type == nullptr ? List() : type->is(Type::kList) ? type->as_list() : List{*type};
}

bool has_type(const Value& value, std::string_view type) {
  switch (value.type()) {
    case Type::kNone:
      return type == "null";
    case Type::kBool:
      return type == "boolean";
    case Type::kString:
      return type == "string";
    case Type::kList:
      return type == "array";
    case Type::kDict:
      return type == "object";
    default:
      return type == "number" || (type == "integer" && std::fmod(value.as_real(), 1) == 0);
  }
}

std::optional<List> listed_values(const Dict& schema) {
  const Value* only = schema.find("const");
  const Value* listed = schema.find("enum");
  if (listed == nullptr) return only == nullptr ? std::nullopt : std::optional(List{*only});
  return only == nullptr ? listed->as_list() : in_both({*only}, listed->as_list());
}

Dict intersection(const Dict& a, const Dict& b) {
  // "items" is for those after its own schema's "prefixItems".
  const auto misaligns = [](const Dict& one, const Dict& other) {
    return one.find("prefixItems") && other.find("items") && !other.find("prefixItems");
  };
  if (misaligns(a, b) || misaligns(b, a)) fail("\"prefixItems\" cannot be combined with \"items\"");
  Dict both = a;
  for (const auto& [key, value] : b) {
    const Value* other = a.find(key);
    if (other == nullptr || key.as_string() == "properties") {
      both.set(key, value);
    } else if (key.as_string() == "type") {
      both.set(key, Value::list(common_types(a, b)));
    } else {
      both.set(key, combine(key.as_string(), *other, value));
    }
  }
  if (both.find("properties") == nullptr) return both;
  Dict properties;
  for (const Value* own : {a.find("properties"), b.find("properties")}) {
    if (own == nullptr) continue;
    for (const auto& entry : own->as_dict()) {
      properties.set(entry.first, all_of(property_in(a, entry.first), property_in(b, entry.first)));
    }
  }
  both.set("properties", Value::dict(std::move(properties)));
  return both;
}

bool are_disjoint(const Dict& a, const Dict& b, const std::function<Dict(const Value&)>& resolve) {
  const auto list_apart = [](const Dict& one, const Dict& other) {
    const auto first = listed_values(one);
    const auto second = listed_values(other);
    return first && second && in_both(*first, *second).empty();
  };
  if (list_apart(a, b)) return true;
  if (a.find("type") == nullptr || b.find("type") == nullptr) return false;
  const List types = common_types(a, b);
  if (types.empty()) return true;
  const Value* required_by_a = a.find("required");
  const Value* required_by_b = b.find("required");
  if (types.size() > 1 || types[0].as_string() != "object" || !required_by_a || !required_by_b) {
    return false;
  }
  const List names = in_both(required_by_a->as_list(), required_by_b->as_list());
  return std::ranges::any_of(names, [&](const Value& name) {
    return list_apart(resolve(property_in(a, name)), resolve(property_in(b, name)));
  });
}

}  // namespace tokenmill::schema
