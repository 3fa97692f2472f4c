#include "model/memory_room.h"

#include <cstdint>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/os/environment.h"
#include "base/os/quota.h"
#include "base/strings.h"

namespace tokenmill {
namespace {

constexpr size_t kMegabyte = 1'000'000;

}  // namespace

MemoryRoom::MemoryRoom() {
  if (const auto text = environment_variable("TOKENMILL_MEMORY_MB")) {
    const auto megabytes = whole_number<uint32_t>(*text);
    if (!megabytes) {
      fail("TOKENMILL_MEMORY_MB is \"{}\", and should be a whole number, 0 to {}", *text,
           UINT32_MAX);
    }
    bytes_ = *megabytes * kMegabyte;
    source_ = "TOKENMILL_MEMORY_MB allows";
    return;
  }
  const FreeMemory free = free_memory();
  bytes_ = free.bytes + free.swap_bytes;
  source_ = free.bound_by_cgroup ? "the process's cgroup can spare" : "the machine can spare";
}

void MemoryRoom::require(size_t bytes, const std::filesystem::path& model) const {
  if (holds(bytes)) return;
  fail("too little memory: the weights of {} need at least {} MB, and {} {} MB", model.string(),
       ceil_div(bytes, kMegabyte), source_, bytes_ / kMegabyte);
}

}  // namespace tokenmill
