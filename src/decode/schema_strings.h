#pragma once

#include "text/jinja/value.h"

namespace tokenmill::schema {

// A string's "format", "pattern" or lengths, in the form that XGrammar enforces.
jinja::Dict narrow_string(const jinja::Dict& schema);

}  // namespace tokenmill::schema
