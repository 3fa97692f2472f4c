#pragma once

namespace tokenmill {

enum class Activation { kSilu, kTanhGelu, kGelu };

}  // namespace tokenmill
