#pragma once

#include "text/jinja/value.h"

namespace tokenmill::schema {

// The upper bound to give XGrammar, if any. With none, it would follow a long repetition from each
// place where its last `least` items could begin, in time and memory that grow with their square.
const jinja::Value* upper_bound(const jinja::Value* least, const jinja::Value* most);

// A string's "format", "pattern" or lengths, in the form that XGrammar enforces.
jinja::Dict narrow_string(const jinja::Dict& schema);

}  // namespace tokenmill::schema
