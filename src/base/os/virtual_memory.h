#pragma once

#include <cstddef>
#include <memory>

namespace tokenmill {

// Zeroed, page-aligned memory straight from the system. A page costs nothing until it is touched,
// and all go back to the system with the object, which the heap does not promise.
class VirtualMemory {
 public:
  // Huge pages suit memory that will be filled: they spare faults and TLB misses.
  enum class Pages { kSmall, kHuge };

  VirtualMemory() = default;
  explicit VirtualMemory(size_t size, Pages pages = Pages::kSmall);

  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(start_);
  }

 private:
  struct Unmap {
    size_t size;
    void operator()(void* mapping) const;
  };

  std::unique_ptr<void, Unmap> mapping_{nullptr, Unmap{0}};
  void* start_ = nullptr;
};

}  // namespace tokenmill
