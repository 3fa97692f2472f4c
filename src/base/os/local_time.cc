#include "base/os/local_time.h"

namespace tokenmill {

std::tm local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm fields{};
  localtime_r(&now, &fields);
  return fields;
}

}  // namespace tokenmill
