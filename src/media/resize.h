#pragma once

#include <cstddef>
#include <vector>

#include "media/image.h"

namespace tokenmill {

// Pillow's filters, with its numbers, which Hugging Face's configs give as "resample".
enum class Filter { kNearest = 0, kLanczos = 1, kBilinear = 2, kBicubic = 3 };

// Pillow's Image.resize, bit for bit. It takes a turn on the pool if `threads` is above one, so the
// caller may not hold a Team.
Image resize(const Image& image, size_t width, size_t height, Filter filter, size_t threads = 1);

// As older releases of Pillow and GenAI do, which always change the width first.
Image resize_width_first(const Image& image, size_t width, size_t height, Filter filter,
                         size_t threads);

// The same for an image of floats, whose levels are neither rounded nor clipped.
std::vector<float> resize_unrounded(const Image& image, size_t width, size_t height, Filter filter);

}  // namespace tokenmill
