#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "base/float_types.h"
#include "base/os/mapped_file.h"
#include "model/matrix.h"

namespace tokenmill {

// The row-major floats in `bytes`, a part of `file`. Fails unless they number rows x columns.
MatrixPtr mapped_matrix(std::shared_ptr<const MappedFile> file, std::span<const std::byte> bytes,
                        FloatType type, size_t rows, size_t columns);

}  // namespace tokenmill
