#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "faults/shortage.h"
#include "ort_genai.h"

namespace faults {

// Destroys a handle with no memory to be had.
struct Starving {
  template <class Handle>
  void operator()(Handle* handle) const {
    const Shortage none(0, Lasting::kFromThenOn);
    delete handle;
  }
};

template <class Handle>
using Owned = std::unique_ptr<Handle, Starving>;

// One run of a scenario, in which memory runs out at one point of its calls.
class Trial {
 public:
  Trial(int64_t granted, Lasting lasting) : granted_(granted), lasting_(lasting) {}

  // Whether the call succeeded. Throws if it failed for another reason than the shortage.
  template <class Function, class... Args>
  bool attempt(Function function, Args... args) {
    return attempt_erased([&] { return function(args...); });
  }

  // Calls again if it must, with memory to spare.
  template <class Function, class... Args>
  void call(Function function, Args... args) {
    if (!attempt(function, args...)) OgaCheckResult(function(args...));
  }

  template <class Handle, class Function, class... Args>
  Owned<Handle> make(Function function, Args... args) {
    Handle* handle = nullptr;
    call(function, args..., &handle);
    return Owned<Handle>(handle);
  }

  template <class Function, class... Args>
  std::string text(Function function, Args... args) {
    const char* owned = nullptr;
    call(function, args..., &owned);
    return OgaString(owned).p_;
  }

  // What the scenario has seen, which must not depend on the shortage.
  void note(std::string_view seen) { (notes_ += seen) += '\n'; }
  const std::string& notes() const { return notes_; }
  int64_t still_granted() const { return granted_; }

 private:
  bool attempt_erased(const std::function<OgaResult*()>& call);

  int64_t granted_;
  Lasting lasting_;
  std::string notes_;
};

// Runs the scenario with its first allocation refused, then its second, and so on: each once, and
// then with all that follow. It must note the same as with none refused, and leave none behind.
// Past `most` allocations it tries that many, evenly spread, unless TOKENMILL_EVERY_FAULT is set.
void sweep(const std::function<void(Trial&)>& scenario, int64_t most = 400);

}  // namespace faults
