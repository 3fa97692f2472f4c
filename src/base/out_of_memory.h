#pragma once

#include <algorithm>
#include <cstddef>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tokenmill {

// A shortage that can say what was wanted. It is no Error, so that code which gets by without an
// unreadable file does not mistake it for one.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::string_view cause) : message_("out of memory: " + std::string(cause)) {}

  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // which copies without allocating
};

// Makes room ahead of a change that must not fail halfway. It grows by doubling, as adding would.
template <class Item>
void reserve_more(std::vector<Item>& items, size_t more) {
  if (more > items.capacity() - items.size())
    items.reserve(items.size() + std::max(more, items.size()));
}

// For what a call can do without, such as a line of the log, once it has made its change.
template <class Action>
void if_memory_allows(const Action& action) {
  try {
    action();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace tokenmill
