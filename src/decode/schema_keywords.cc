#include "decode/schema_keywords.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "decode/schema_algebra.h"

namespace tokenmill::schema {
namespace {

using jinja::Type;

// The keywords that are enforced, each with the type that it is about.
constexpr std::pair<std::string_view, std::string_view> kEnforced[] = {
    {"$ref", ""},
    {"allOf", ""},
    {"anyOf", ""},
    {"oneOf", ""},
    {"type", ""},
    {"const", ""},
    {"enum", ""},
    {"properties", "object"},
    {"required", "object"},
    {"additionalProperties", "object"},
    {"propertyNames", "object"},
    {"minProperties", "object"},
    {"maxProperties", "object"},
    {"items", "array"},
    {"prefixItems", "array"},
    {"minItems", "array"},
    {"maxItems", "array"},
    {"pattern", "string"},
    {"format", "string"},
    {"minLength", "string"},
    {"maxLength", "string"},
    {"minimum", "number"},
    {"maximum", "number"},
    {"multipleOf", "number"},
    {"exclusiveMinimum", "number"},
    {"exclusiveMaximum", "number"},
};
// Any keyword in neither list is an annotation, as the standard has it.
constexpr std::string_view kRefused[] = {
    "$dynamicRef",
    "$recursiveRef",
    "contains",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "if",
    "not",
    "patternProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
    "uniqueItems",
};

}  // namespace

const std::string_view* type_of_keyword(std::string_view keyword) {
  const auto* found = std::ranges::find(kEnforced, keyword, [](auto& row) { return row.first; });
  return found == std::end(kEnforced) ? nullptr : &found->second;
}

Dict constraints_of(const Value& schema) {
  if (schema.is(Type::kBool)) {
    return schema.is_true() ? Dict() : object_with("enum", Value::list({})).as_dict();
  }
  if (!schema.is(Type::kDict)) fail("a schema should be an object, not {}", schema.description());
  Dict kept;
  for (const auto& [key, value] : schema.as_dict()) {
    const std::string& keyword = key.as_string();
    if (type_of_keyword(keyword) != nullptr) kept.set(key, value);
    if (keyword == "uniqueItems" && !value.is_true()) continue;
    if (std::ranges::count(kRefused, keyword) > 0) fail("\"{}\" is not supported", keyword);
  }
  return kept;
}

}  // namespace tokenmill::schema
