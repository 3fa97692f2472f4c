#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

namespace tokenmill {

// XGrammar cannot be interrupted, and a short grammar can cost it hours, all memory or the whole
// stack. But it allocates as it goes, so the linker sends `operator new` here to be counted.
struct WorkLimit {
  // A step is an allocation, or kBytesPerStep bytes of one.
  static constexpr size_t kBytesPerStep = 64;

  size_t steps = size_t{1} << 24;
  size_t stack_bytes = size_t{512} << 10;
};

// Stops `work` once it is past the limit, and then fails with a message that starts with `what`.
// Whatever it was changing may be left half done. Calls do not nest.
void run_within(const WorkLimit& limit, std::string_view what, const std::function<void()>& work);

}  // namespace tokenmill
