#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "model/config.h"

namespace tokenmill {

class Tokenizer;

std::filesystem::path tokenizer_folder(const Config& config);
std::filesystem::path tokenizer_file(const Config& config);

// A model's tokenizer. Many programs bring their own, so it is read on first use, and kept only
// while someone holds it. Any thread may ask.
class SharedTokenizer {
 public:
  explicit SharedTokenizer(const Config& config) : config_(config) {}

  std::shared_ptr<const Tokenizer> get() const;
  // The BOS that it puts before a text, or nothing.
  std::span<const int32_t> opening_tokens() const;

 private:
  const Config& config_;
  mutable std::recursive_mutex mutex_;
  mutable std::weak_ptr<const Tokenizer> tokenizer_;
  mutable std::optional<std::vector<int32_t>> opening_tokens_;
};

}  // namespace tokenmill
