#pragma once

#include <vector>

#include "formats/probe.h"
#include "model/matrix.h"

// Each of these rounds `source` as it is read, to symmetric codes with a bf16 scale for each block
// of 32. A block that holds an infinity or a NaN gets a scale that is not finite either.
namespace tokenmill {

// Each value takes the nearest code of 4 or 8 bits, and a block's extreme sets its scale.
MatrixPtr quantised(MatrixPtr source, int bits);

// The source of a matrix from quantised().
MatrixPtr source_of(const Matrix& rounded);

// What a matrix's inputs are like. Errors e in a row's weights are expected to add this much to
// the square of its output: for each token (e . samples)^2, and for each input e^2 * variance.
struct InputMoments {
  Samples samples;
  std::vector<float> variances;  // above 0
};

// In 4 bits, with scales and codes that keep that error small.
MatrixPtr quantised_for(MatrixPtr source, const InputMoments& inputs);

}  // namespace tokenmill
