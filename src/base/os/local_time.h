#pragma once

#include <ctime>

namespace tokenmill {

// The date and time now, in the machine's time zone. Unlike std::localtime, safe on any thread.
std::tm local_time();

}  // namespace tokenmill
