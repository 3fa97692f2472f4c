#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>

namespace tokenmill {

// What weights may take now: the free memory and swap, or what TOKENMILL_MEMORY_MB says instead.
class MemoryRoom {
 public:
  MemoryRoom();

  bool holds(size_t bytes) const { return bytes <= bytes_; }
  // Fails, with both figures, unless it holds that much of the model's weights.
  void require(size_t bytes, const std::filesystem::path& model) const;

 private:
  size_t bytes_ = 0;
  std::string_view source_;
};

}  // namespace tokenmill
