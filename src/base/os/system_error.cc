#include "base/os/system_error.h"

#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/out_of_memory.h"

namespace tokenmill {

void fail_to(std::string_view verb, const std::filesystem::path& path, int code) {
  if (code == ENOMEM) throw OutOfMemory(formatted("cannot {} {}", verb, path.string()));
  fail("cannot {} {}: {}", verb, path.string(), std::generic_category().message(code));
}

}  // namespace tokenmill
