// Comes before XGrammar's sources. Its log's messages are sent by destructors, which would end the
// process if an allocation failed while one was being written. These let the failure through.
#pragma once

#include <exception>

#include "support/logging.h"

namespace xgrammar {

class UnwindingLog {
 public:
  UnwindingLog(const char* file, int line, int level = XGRAMMAR_LOG_LEVEL_FATAL)
      : file_(file), line_(line), level_(level) {
    stream_.exceptions(std::ios::badbit);
  }

  ~UnwindingLog() noexcept(false) {
    if (std::uncaught_exceptions() > earlier_exceptions_) return;
    if (level_ == XGRAMMAR_LOG_LEVEL_FATAL) LogFatalImpl(file_, line_, stream_.str());
    LogMessageImpl(file_, line_, level_, stream_.str());
  }

  std::ostringstream& stream() { return stream_; }

 private:
  const char* file_;
  int line_;
  int level_;
  int earlier_exceptions_ = std::uncaught_exceptions();
  std::ostringstream stream_;
};

}  // namespace xgrammar

#define LogFatal UnwindingLog    // NOLINT(readability-identifier-naming)
#define LogMessage UnwindingLog  // NOLINT(readability-identifier-naming)
