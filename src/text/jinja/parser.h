#pragma once

#include <cstddef>
#include <string_view>

#include "text/jinja/syntax.h"

namespace tokenmill::jinja {

// Parses a normalized source, which must outlive the result. On an error, `offset` is left where
// it was found.
Block parse(std::string_view source, size_t& offset);

}  // namespace tokenmill::jinja
