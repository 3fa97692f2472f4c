#include "text/jinja/budget.h"

#include "base/error.h"

namespace tokenmill::jinja {
namespace {

constexpr uint64_t kBytesPerStep = 64;

thread_local Budget* current = nullptr;

}  // namespace

Budget::Budget(const Limits& limits) : limits_(limits), outer_(std::exchange(current, this)) {}

Budget::~Budget() { current = outer_; }

void Budget::spend_steps(uint64_t steps) { spend_bytes(steps * kBytesPerStep); }

void Budget::spend_bytes(uint64_t bytes) {
  if (current == nullptr) return;
  current->bytes_spent_ += bytes;
  if (current->bytes_spent_ / kBytesPerStep > current->limits_.steps) {
    fail("rendering takes more than the limit of {} steps", current->limits_.steps);
  }
}

void Budget::check_text_size(size_t bytes) {
  if (current != nullptr && bytes > current->limits_.text_bytes) {
    fail("the text grows past the limit of {} bytes", current->limits_.text_bytes);
  }
}

Reservation::Reservation(size_t bytes) : budget_(current) { grow(bytes); }

Reservation::~Reservation() {
  if (budget_ != nullptr) budget_->bytes_held_ -= bytes_;
}

void Reservation::grow(size_t bytes) {
  if (budget_ == nullptr) return;
  if (bytes > budget_->limits_.memory_bytes - budget_->bytes_held_) {
    fail("rendering needs more than the limit of {} bytes of memory",
         budget_->limits_.memory_bytes);
  }
  Budget::spend_bytes(bytes);
  budget_->bytes_held_ += bytes;
  bytes_ += bytes;
}

TextBuilder& TextBuilder::operator<<(std::string_view text) {
  Budget::check_text_size(text_.size() + text.size());
  Budget::spend_bytes(kBytesPerStep / 4);
  memory_.grow(text.size());
  text_ += text;
  return *this;
}

Nesting::Nesting(int& depth, int limit) : depth_(depth) {
  if (depth_ >= limit) fail("the template nests more than the limit of {} levels deep", limit);
  ++depth_;
}

}  // namespace tokenmill::jinja
