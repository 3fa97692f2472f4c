#pragma once

#include "cli/hub/http.h"

namespace tokenmill::cli {

// Counts the failures of one request in a row.
class Retries {
 public:
  static constexpr long kRangeNotSatisfiable = 416;

  // Says why, and waits for as long as the server asks, or else longer each time. False, at once,
  // if the failure is not one that passes, or has come too often.
  bool pause_after(const HttpError& error);

 private:
  int failures_ = 0;
};

}  // namespace tokenmill::cli
