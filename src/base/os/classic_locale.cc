#include "base/os/classic_locale.h"

#include <new>

namespace tokenmill {

ClassicLocale::ClassicLocale() {
  const locale_t classic = newlocale(LC_ALL_MASK, "C", nullptr);
  if (classic == nullptr) throw std::bad_alloc();
  before_ = uselocale(classic);
}

ClassicLocale::~ClassicLocale() { freelocale(uselocale(before_)); }

}  // namespace tokenmill
