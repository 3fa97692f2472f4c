#include "base/format.h"

namespace tokenmill {

std::string format_arguments(std::string_view format, std::format_args args) {
  return std::vformat(format, args);
}

}  // namespace tokenmill
