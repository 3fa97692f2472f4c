#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace tokenmill {

// XXH3's 64 bits. It tells accidents apart, and is no defence against a forger.
class Digest {
 public:
  Digest();
  ~Digest();

  Digest& add(std::span<const std::byte> bytes);
  Digest& add(std::string_view text) { return add(std::as_bytes(std::span(text))); }

  uint64_t value() const;
  std::string hex() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace tokenmill
