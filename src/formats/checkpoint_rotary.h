#pragma once

#include <cstddef>
#include <vector>

#include "formats/checkpoint_families.h"
#include "model/transformer.h"

namespace tokenmill {

// The rotary embedding that a config.json describes, in the spelling of transformers 4 or 5, and
// then that of the sliding layers if they have their own. The tables compute a row when asked, so
// their length costs nothing.
std::vector<Rotary> read_rotaries(const CheckpointSettings& settings, size_t head_size,
                                  size_t positions);

}  // namespace tokenmill
