#pragma once

#include <string_view>

#include "text/jinja/value.h"

// Which of JSON Schema's keywords are enforced, and which are refused.
namespace tokenmill::schema {

// The type that an enforced keyword is about, or "" for any. Null for other keywords.
const std::string_view* type_of_keyword(std::string_view keyword);

// A schema's enforced keywords. Fails on one that is refused.
jinja::Dict constraints_of(const jinja::Value& schema);

}  // namespace tokenmill::schema
