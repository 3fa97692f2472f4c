#include "engine/opening_tokens.h"

#include <filesystem>

#include "base/files.h"
#include "text/tokenizer.h"

namespace tokenmill {

std::span<const int32_t> OpeningTokens::get(const Config& config) const {
  const std::scoped_lock lock(mutex_);
  if (known_) return tokens_;
  const auto file = path_inside(config.folder, config.tokenizer_dir) / "tokenizer.json";
  // A program that brings its own ids needs no tokenizer.
  if (std::filesystem::exists(file)) {
    const std::vector<int32_t> around = Tokenizer(file).encode("", true);
    if (!around.empty() && around[0] == config.bos_token_id) tokens_ = {around[0]};
  }
  known_ = true;
  return tokens_;
}

}  // namespace tokenmill
