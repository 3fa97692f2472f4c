#include "engine/shared_tokenizer.h"

#include "base/files.h"
#include "text/tokenizer.h"

namespace tokenmill {

std::filesystem::path tokenizer_folder(const Config& config) {
  if (config.tokenizer_dir.empty()) return config.folder;
  return path_inside(config.folder, config.tokenizer_dir);
}

std::filesystem::path tokenizer_file(const Config& config) {
  return tokenizer_folder(config) / "tokenizer.json";
}

std::shared_ptr<const Tokenizer> SharedTokenizer::get() const {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const Tokenizer> held = tokenizer_.lock();
  if (!held) tokenizer_ = held = std::make_shared<Tokenizer>(tokenizer_file(config_));
  return held;
}

std::span<const int32_t> SharedTokenizer::opening_tokens() const {
  const std::scoped_lock lock(mutex_);
  if (opening_tokens_) return *opening_tokens_;
  std::vector<int32_t> around;
  // A program that brings its own ids needs no tokenizer.
  if (std::filesystem::exists(tokenizer_file(config_))) around = get()->encode("", true);
  around.resize(!around.empty() && around[0] == config_.bos_token_id ? 1 : 0);
  return opening_tokens_.emplace(around);
}

}  // namespace tokenmill
