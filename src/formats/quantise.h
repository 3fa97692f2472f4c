#pragma once

#include "model/matrix.h"

namespace tokenmill {

// `source`, rounded as it is read to symmetric codes of 4 or 8 bits, with a bf16 scale for each
// block of 32. A block that holds an infinity or a NaN gets a scale that is one too.
MatrixPtr quantised(MatrixPtr source, int bits);

}  // namespace tokenmill
