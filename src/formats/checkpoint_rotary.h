#pragma once

#include <cstddef>

#include "formats/json_value.h"
#include "model/transformer.h"

namespace tokenmill {

// The rotary embedding that a config.json describes, in the spelling of transformers 4 or 5. Its
// tables compute a row when asked, so their length costs nothing.
Rotary read_rotary(const JsonValue& config, size_t head_size, size_t positions);

}  // namespace tokenmill
