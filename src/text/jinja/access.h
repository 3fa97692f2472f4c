#pragma once

#include <cstddef>

#include "text/jinja/value.h"

// Reaching into containers.
namespace tokenmill::jinja {

// `object.name` prefers a method to an item, and `object[key]` the reverse. What is missing is
// undefined, but reaching into an undefined value is an error.
Value get_attribute(const Value& object, const Value& name);
Value get_item(const Value& object, const Value& key);

// `object[start:stop:step]`, with none for a part that is left out.
Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step);

// What a loop over `iterable` visits: items, characters or keys.
List elements(const Value& iterable);
// A dict's entries as (key, value) tuples.
List entry_tuples(const Dict& dict);
size_t length(const Value& container);

}  // namespace tokenmill::jinja
