#include "faults/sweep.h"

#include <gtest/gtest.h>
#include <sys/prctl.h>

#include <cstdlib>
#include <stdexcept>

namespace faults {

bool Trial::attempt_erased(const std::function<OgaResult*()>& call) {
  if (granted_ < 0) return OgaCheckResult(call()), true;
  std::unique_ptr<OgaResult> result;
  {
    const Shortage shortage(granted_, lasting_);
    result.reset(call());
    granted_ = Shortage::still_granted();
  }
  if (!result) return true;
  const std::string message = result->GetError();
  if (granted_ >= 0 || !message.starts_with("out of memory")) throw std::runtime_error(message);
  return false;
}

namespace {

std::string fault_in(const std::function<void(Trial&)>& scenario, Trial trial,
                     const std::string& expected) {
  try {
    scenario(trial);
  } catch (const std::exception& error) {
    return error.what();
  }
  return trial.notes() == expected ? "" : "it saw\n" + trial.notes() + "in place of\n" + expected;
}

}  // namespace

void sweep(const std::function<void(Trial&)>& scenario, int64_t most) {
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);   // clearing huge pages would take most of the time
  Trial first(INT64_MAX, Lasting::kOnce);  // makes what lasts as long as the process
  scenario(first);
  Trial counted(INT64_MAX, Lasting::kOnce);
  scenario(counted);
  const int64_t count = INT64_MAX - counted.still_granted();
  ASSERT_GT(count, 0) << "the library's allocations are not seen";
  testing::Test::RecordProperty("allocations", std::to_string(count));

  const int64_t tried = std::getenv("TOKENMILL_EVERY_FAULT") ? count : std::min(count, most);
  for (int64_t index = 0; index < tried; ++index) {
    for (const Lasting lasting : {Lasting::kOnce, Lasting::kFromThenOn}) {
      const int64_t granted = index * count / tried;
      SCOPED_TRACE("after " + std::to_string(granted) + " of " + std::to_string(count) +
                   (lasting == Lasting::kOnce ? ", once" : ", from then on"));
      const int64_t blocks = live_blocks();
      const int64_t bytes = mapped_bytes();
      const std::string fault = fault_in(scenario, Trial(granted, lasting), first.notes());
      const int64_t leaked_blocks = live_blocks() - blocks;
      ASSERT_TRUE(fault.empty()) << fault;
      ASSERT_EQ(leaked_blocks, 0);
      ASSERT_EQ(mapped_bytes(), bytes);
    }
  }
}

}  // namespace faults
