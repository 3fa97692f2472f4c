#pragma once

#include <clocale>

namespace tokenmill {

// Puts this thread in the "C" locale while it lives, for libraries that call strtod or tolower.
class ClassicLocale {
 public:
  ClassicLocale();
  ~ClassicLocale();
  ClassicLocale(const ClassicLocale&) = delete;
  ClassicLocale& operator=(const ClassicLocale&) = delete;

 private:
  locale_t before_;
};

}  // namespace tokenmill
