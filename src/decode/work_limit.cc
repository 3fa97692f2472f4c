#include "decode/work_limit.h"

#include <bit>
#include <cstdint>
#include <new>

#include "base/error.h"

namespace tokenmill {
namespace {

// Stacks grow downwards.
uintptr_t stack_position() { return std::bit_cast<uintptr_t>(__builtin_frame_address(0)); }

struct Meter {
  size_t steps_left;
  uintptr_t stack_end;
  bool is_out_of_steps = false;
  bool is_out_of_stack = false;

  bool is_spent() const { return is_out_of_steps || is_out_of_stack; }

  // Once it has failed it always does, as XGrammar catches some failures and goes on.
  void charge(size_t bytes) {
    const size_t steps = 1 + bytes / WorkLimit::kBytesPerStep;
    is_out_of_steps |= steps > steps_left;
    is_out_of_stack |= stack_position() < stack_end;
    if (is_spent()) throw std::bad_alloc();
    steps_left -= steps;
  }
};

thread_local Meter* current = nullptr;

}  // namespace

void run_within(const WorkLimit& limit, std::string_view what, const std::function<void()>& work) {
  Meter meter{limit.steps, stack_position() - limit.stack_bytes};
  current = &meter;
  try {
    work();
  } catch (...) {
    current = nullptr;
    if (!meter.is_spent()) throw;
  }
  current = nullptr;
  if (meter.is_out_of_steps) fail("{} takes more than the limit of {} steps", what, limit.steps);
  if (meter.is_out_of_stack) {
    fail("{} needs more than the limit of {} bytes of stack", what, limit.stack_bytes);
  }
}

// The names that the linker's --wrap gives to `operator new(size_t)`, and to its stand-in.
void* allocate(size_t bytes) asm("__real__Znwm");
void* charge_and_allocate(size_t bytes) asm("__wrap__Znwm");

void* charge_and_allocate(size_t bytes) {
  if (current != nullptr) current->charge(bytes);
  return allocate(bytes);
}

}  // namespace tokenmill
