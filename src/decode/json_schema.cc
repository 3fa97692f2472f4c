#include "decode/json_schema.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/error.h"
#include "decode/schema_algebra.h"
#include "decode/schema_keywords.h"
#include "decode/schema_strings.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace tokenmill {
namespace {

using namespace schema;
using jinja::field;
using jinja::Type;

// Combining schemas multiplies them.
constexpr size_t kMaxVisits = 50'000;
constexpr size_t kMaxDepth = 64;
constexpr size_t kMaxReferences = 512;
// Counting takes a rule for each pair of a property and a count.
constexpr size_t kMaxCountedProperties = 128;

Dict without(const Dict& schema, std::string_view keyword) {
  Dict rest;
  for (const auto& [key, value] : schema) {
    if (key.as_string() != keyword) rest.set(key, value);
  }
  return rest;
}

// Schemas that allow nothing are false, and are left out.
Value any_of(List options) {
  std::erase_if(options, [](const Value& option) { return option.is(Type::kBool); });
  if (options.size() < 2) return options.empty() ? Value::boolean(false) : options[0];
  return object_with("anyOf", Value::list(std::move(options)));
}

Value narrow_values(const Dict& schema, List values) {
  for (const auto& [key, value] : schema) {
    const std::string_view type = *type_of_keyword(key.as_string());
    const auto is_affected = [&](const Value& listed) { return has_type(listed, type); };
    if (key.as_string() != "format" && std::ranges::any_of(values, is_affected)) {
      fail("\"{}\" is not supported beside \"enum\" or \"const\"", key.as_string());
    }
  }
  const List types = types_of(schema);
  std::erase_if(values, [&](const Value& value) {
    const auto fits = [&](const Value& type) { return has_type(value, type.as_string()); };
    return schema.find("type") != nullptr && std::ranges::none_of(types, fits);
  });
  return values.empty() ? Value::boolean(false) : object_with("enum", Value::list(values));
}

class Narrower {
 public:
  Narrower(Value root, bool takes_one_of_as_any_of)
      : root_(std::move(root)), takes_one_of_as_any_of_(takes_one_of_as_any_of) {}

  Value narrow_root() {
    const Value narrowed = narrow(root_);
    if (narrowed.is(Type::kBool)) fail("no value can be valid under it");
    Dict definitions;
    for (size_t index = 0; index < references_.size(); ++index) {
      place_ = references_[index];
      const Value target = narrow(find(std::string(references_[index])));
      if (target.is(Type::kBool)) fail("no value can be valid under it");
      definitions.set(std::to_string(index), target);
    }
    Dict whole = narrowed.as_dict();
    whole.set("$defs", Value::dict(std::move(definitions)));
    return Value::dict(std::move(whole));
  }

  // After a failure, where it was.
  const std::string& place() const { return place_; }

 private:
  // False if no value is valid, and otherwise an object.
  Value narrow(const Value& given) {
    const Dict own = constraints_of(given);
    // Only a reference that stands alone may be recursive.
    if (own.size() == 1 && own.find("$ref")) return refer_to(own.find("$ref")->as_string());
    const Dict schema = flatten(given);
    for (const std::string_view keyword : {"anyOf", "oneOf"}) {
      if (schema.find(keyword) != nullptr) return narrow_choice(schema, keyword);
    }
    if (const auto values = listed_values(schema)) return narrow_values(schema, *values);
    List types = types_of(schema);
    for (const auto& [key, value] : schema.find("type") == nullptr ? schema : Dict()) {
      const Value type = Value::string(*type_of_keyword(key.as_string()));
      if (!contains(types, type)) types.push_back(type);
    }
    if (schema.size() == 0) return Value::dict({});
    for (Value& type : types) type = narrow_type(schema, type);
    return any_of(std::move(types));
  }

  Value narrow_at(std::string_view step, const Value& schema) {
    const size_t size = place_.size();
    place_ += formatted("/{}", step);
    descend();
    Value narrowed = narrow(schema);
    --depth_;
    place_.resize(size);
    return narrowed;
  }

  void descend() {
    if (++visits_ > kMaxVisits) fail("it has more than {} parts, once combined", kMaxVisits);
    if (++depth_ > kMaxDepth) {
      fail("it nests more than {} levels deep, or has a recursive \"$ref\" beside other keywords",
           kMaxDepth);
    }
  }

  Value refer_to(const std::string& reference) {
    flatten(find(reference));  // fails on a circle of nothing but references
    const size_t index = std::ranges::find(references_, reference) - references_.begin();
    if (index == kMaxReferences) fail("it refers to more than {} schemas", kMaxReferences);
    if (index == references_.size()) references_.push_back(reference);
    return object_with("$ref", Value::string(formatted("#/$defs/{}", index)));
  }

  Value find(const std::string& reference) const {
    if (reference != "#" && !reference.starts_with("#/")) {
      fail("the \"$ref\" \"{}\" is not supported: it should start with \"#/\"", reference);
    }
    Value found = root_;
    for (size_t slash = 1; slash < reference.size();) {
      const size_t end = std::min(reference.find('/', slash + 1), reference.size());
      std::string step = reference.substr(slash + 1, end - slash - 1);
      step = jinja::replaced(jinja::replaced(step, "~1", "/"), "~0", "~");
      size_t index = SIZE_MAX;
      std::from_chars(step.data(), step.data() + step.size(), index);
      const bool is_item = found.is(Type::kList) && index < found.as_list().size();
      found = is_item ? Value(found.as_list()[index]) : field(found, step);
      if (found.is(Type::kUndefined)) fail("the \"$ref\" \"{}\" leads nowhere", reference);
      slash = end;
    }
    return found;
  }

  // Its constraints, with those that "$ref" and "allOf" bring.
  Dict flatten(const Value& given) {
    descend();
    const Dict own = constraints_of(given);
    Dict flat = without(without(own, "$ref"), "allOf");
    List parts = own.find("allOf") != nullptr ? own.find("allOf")->as_list() : List();
    if (const Value* reference = own.find("$ref")) parts.push_back(find(reference->as_string()));
    for (const Value& part : parts) flat = intersection(flat, flatten(part));
    --depth_;
    return flat;
  }

  Value narrow_choice(const Dict& schema, std::string_view keyword) {
    const Dict rest = without(schema, keyword);
    List options = schema.find(keyword)->as_list();
    for (Value& option : rest.size() > 0 ? std::span(options) : std::span<Value>()) {
      option = all_of(Value::dict(rest), option);
    }
    if (keyword == "oneOf" && !takes_one_of_as_any_of_) check_disjoint(options);
    for (size_t index = 0; index < options.size(); ++index) {
      options[index] = narrow_at(formatted("{}/{}", keyword, index), options[index]);
    }
    return any_of(std::move(options));
  }

  void check_disjoint(const List& options) {
    const auto resolve = [this](const Value& schema) { return flatten(schema); };
    for (size_t second = 1; second < options.size(); ++second) {
      for (size_t first = 0; first < second; ++first) {
        if (are_disjoint(flatten(options[first]), flatten(options[second]), resolve)) continue;
        fail(
            "\"oneOf\" is supported only where types or constants tell its options apart, and "
            "none does for {} and {}: use \"anyOf\"",
            first, second);
      }
    }
  }

  Value narrow_type(const Dict& schema, const Value& type) {
    const std::string& name = type.as_string();
    Dict narrowed;
    narrowed.set("type", type);
    for (const auto& [key, value] : schema) {
      const std::string_view about = *type_of_keyword(key.as_string());
      if (about == (name == "integer" ? "number" : name)) narrowed.set(key, value);
    }
    if (name == "string") return Value::dict(narrow_string(narrowed));
    const bool is_possible = name == "object"  ? narrow_object(narrowed)
                             : name == "array" ? narrow_array(narrowed)
                                               : true;
    return is_possible ? Value::dict(std::move(narrowed)) : Value::boolean(false);
  }

  // An object that names its properties gets no others, unless "additionalProperties" asks.
  bool narrow_object(Dict& schema) {
    const Value whole = Value::dict(schema);
    const Value extra = field(whole, "additionalProperties");
    const Value unnamed = extra.is(Type::kUndefined) ? Value::boolean(true) : extra;
    Dict named = schema.find("properties") ? field(whole, "properties").as_dict() : Dict();
    std::set<std::string> required;
    for (const Value& name :
         schema.find("required") ? field(whole, "required").as_list() : List()) {
      required.insert(name.as_string());
      if (named.find(name) == nullptr) named.set(name, unnamed);
    }
    Dict properties;
    for (const auto& [name, property] : named) {
      const Value narrowed = narrow_at("properties/" + name.as_string(), property);
      if (narrowed.is(Type::kBool) && required.contains(name.as_string())) return false;
      if (!narrowed.is(Type::kBool)) properties.set(name, narrowed);
    }
    // With others, a key could come twice: it would count once, and its last value would hold.
    const Value* least = schema.find("minProperties");
    if (properties.size() > kMaxCountedProperties && (least || schema.find("maxProperties"))) {
      fail("\"{}\" is supported for up to {} properties", least ? "minProperties" : "maxProperties",
           kMaxCountedProperties);
    }
    const bool counts = least != nullptr && least->as_real() > std::max<size_t>(required.size(), 1);
    const bool is_closed = (named.size() > 0 && extra.is(Type::kUndefined)) || counts ||
                           properties.size() < named.size();
    schema.set("additionalProperties",
               is_closed ? Value::boolean(false) : narrow_at("additionalProperties", unnamed));
    schema.set("properties", Value::dict(std::move(properties)));
    if (const Value* names = schema.find("propertyNames")) {
      if (named.size() > 0) fail("\"propertyNames\" is not supported beside named properties");
      const Value strings = all_of(object_with("type", Value::string("string")), *names);
      schema.set("propertyNames", narrow_at("propertyNames", strings));
    }
    return true;
  }

  bool narrow_array(Dict& schema) {
    const Value* items = schema.find("items");
    if (items != nullptr && items->is(Type::kList)) {
      fail("a list of \"items\" is not supported: use \"prefixItems\"");
    }
    schema.set("items", narrow_at("items", items != nullptr ? *items : Value::boolean(true)));
    if (const Value* most = upper_bound(schema.find("minItems"), schema.find("maxItems"))) {
      schema.set("maxItems", Value(*most));
    }
    if (schema.find("prefixItems") == nullptr) return true;
    List prefix = schema.find("prefixItems")->as_list();
    for (size_t index = 0; index < prefix.size(); ++index) {
      prefix[index] = narrow_at(formatted("prefixItems/{}", index), prefix[index]);
      if (prefix[index].is(Type::kBool)) return false;
    }
    schema.set("prefixItems", Value::list(std::move(prefix)));
    return true;
  }

  Value root_;
  bool takes_one_of_as_any_of_;
  std::vector<std::string> references_;  // each becomes the definition of its index
  std::string place_ = "#";
  size_t depth_ = 0;
  size_t visits_ = 0;
};

// llguidance's options.
struct Layout {
  bool is_flexible = true;
  bool coerces_one_of = false;
  std::string item_separator = ",";
  std::string key_separator = ":";
};

Layout read_layout(const Value& options) {
  Layout layout;
  if (options.is(Type::kUndefined)) return layout;
  const auto separator = [](const Value& value, const char* mark) {
    const std::string& text = value.as_string();
    if (jinja::replaced(text, " ", "") == mark) return text;
    fail("the separator \"{}\" of \"x-guidance\" should be \"{}\" and spaces", text, mark);
  };
  for (const auto& [key, value] : options.as_dict()) {
    const std::string& name = key.as_string();
    if (name == "whitespace_flexible") {
      layout.is_flexible = value.is_true();
    } else if (name == "coerce_one_of") {
      layout.coerces_one_of = value.is_true();
    } else if (name == "item_separator") {
      layout.item_separator = separator(value, ",");
    } else if (name == "key_separator") {
      layout.key_separator = separator(value, ":");
    } else {
      fail("\"{}\" in \"x-guidance\" is not supported", name);
    }
  }
  return layout;
}

}  // namespace

NarrowedSchema narrow_schema(std::string_view text) {
  const Value root = jinja::read_json(text, "the schema");
  const Layout layout = read_layout(field(root, "x-guidance"));
  Narrower narrower(root, layout.coerces_one_of);
  NarrowedSchema narrowed;
  try {
    narrowed.json = jinja::to_json(narrower.narrow_root(), {});
  } catch (const Error& error) {
    fail("at {}, {}", narrower.place(), error.what());
  }
  // A separator that was chosen is always written.
  if (!layout.is_flexible || layout.item_separator != "," || layout.key_separator != ":") {
    narrowed.separators.emplace(layout.item_separator, layout.key_separator);
  }
  return narrowed;
}

}  // namespace tokenmill
