#pragma once

#include <cstddef>
#include <string>

#include "text/jinja/syntax.h"

namespace tokenmill::jinja {

// The text that a template gives. On an error, `offset` is left at the operation that failed.
std::string evaluate_template(const Block& body, const Dict& variables, size_t& offset);

}  // namespace tokenmill::jinja
