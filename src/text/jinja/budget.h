#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace tokenmill::jinja {

inline constexpr size_t kMaxTemplateBytes = size_t{1} << 20;
// These three bound every recursion, and so the stack.
inline constexpr int kMaxSyntaxDepth = 100;  // Blocks, brackets and operators inside one another.
inline constexpr int kMaxRenderDepth = 300;  // Operations and macro calls under way at once.
inline constexpr int kMaxValueDepth = 160;   // Lists and dicts inside one another.

// What one rendering may use.
struct Limits {
  uint64_t steps = 50'000'000;
  size_t text_bytes = size_t{64} << 20;  // For the output, and for any one string.
  size_t memory_bytes = size_t{512} << 20;
};

// While a budget lives, all that its thread does with values is charged to it. The charges sit in
// the values' own operations, so that a filter cannot escape the limits by forgetting them.
class Budget {
 public:
  explicit Budget(const Limits& limits);
  ~Budget();
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  // A step is one operation, or as many bytes as can be copied in the same time.
  static void spend_steps(uint64_t steps);
  static void spend_bytes(uint64_t bytes);
  static void check_text_size(size_t bytes);

 private:
  friend class Reservation;

  Limits limits_;
  Budget* outer_;
  uint64_t bytes_spent_ = 0;
  size_t bytes_held_ = 0;
};

// Memory that counts against the thread's budget, if it has one. Must not outlive that budget.
class Reservation {
 public:
  explicit Reservation(size_t bytes = 0);
  Reservation(Reservation&& other) noexcept
      : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
  Reservation(const Reservation& other) : Reservation(other.bytes_) {}
  Reservation& operator=(Reservation other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Reservation();

  void grow(size_t bytes);

 private:
  Budget* budget_;
  size_t bytes_ = 0;
};

// A string that grows within the budget.
class TextBuilder {
 public:
  TextBuilder& operator<<(std::string_view text);
  std::string take() { return std::move(text_); }

 private:
  std::string text_;
  Reservation memory_;
};

// One level of a recursion, counted in `depth` for as long as it lives.
class Nesting {
 public:
  Nesting(int& depth, int limit);
  ~Nesting() { --depth_; }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;

 private:
  int& depth_;
};

}  // namespace tokenmill::jinja
