#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "engine/opening_tokens.h"
#include "model/config.h"
#include "model/settings.h"
#include "model/signature.h"

namespace tokenmill {

class Scheduler;

// A loaded model. Any number of generators may share it, from any threads.
class Model {
 public:
  explicit Model(Config config);
  ~Model();

  const Config& config() const { return config_; }
  const Settings& settings() const { return settings_; }
  const Signature& signature() const { return signature_; }
  // GenAI's name for where the model runs, such as "CPU" or "CUDA".
  std::string_view device_type() const;
  Scheduler& scheduler() const { return *scheduler_; }
  std::span<const int32_t> opening_tokens() const { return opening_tokens_.get(config_); }

 private:
  Config config_;
  Settings settings_;
  Signature signature_;
  std::unique_ptr<Scheduler> scheduler_;
  OpeningTokens opening_tokens_;
};

// What loading `config` would give, as a JSON object, without loading the weights. A model that no
// backend takes is described too, with the reason. Damaged files fail.
std::string inspect(const Config& config);

}  // namespace tokenmill
