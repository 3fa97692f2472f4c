#pragma once

#include <cstdint>
#include <string>

#include "base/stopwatch.h"

namespace tokenmill::cli {

// One download's progress on standard error: a bar on a terminal, else a line now and then.
class Progress {
 public:
  Progress(std::string name, uint64_t done, uint64_t total);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void update(uint64_t done);

 private:
  std::string name_;
  uint64_t done_at_start_;
  uint64_t total_;
  bool terminal_;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

// A load's progress, as a bar on a terminal once it has proved slow.
class LoadingBar {
 public:
  LoadingBar() = default;
  ~LoadingBar();
  LoadingBar(const LoadingBar&) = delete;
  LoadingBar& operator=(const LoadingBar&) = delete;

  void update(double share);

 private:
  bool shown_ = false;
  Stopwatch since_start_;
};

}  // namespace tokenmill::cli
