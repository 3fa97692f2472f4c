#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/load_progress.h"
#include "engine/shared_tokenizer.h"
#include "formats/int4_fit.h"
#include "formats/saved_state.h"
#include "model/config.h"
#include "model/settings.h"
#include "model/signature.h"
#include "model/transformer.h"

namespace tokenmill {

namespace ort {
class EmbeddingGraph;
}

class GrammarCompiler;
class MediaEncoder;
class Runner;
class Scheduler;

// What reading an adapter needs to know of a Transformer.
struct AdapterTargets {
  Shape shape;
  size_t layers;
  std::vector<AdapterSlot> slots;
  Rescaling rescaling = {};
};

struct NamedAdapter {
  AdapterPtr loaded;
  std::string name;
  std::string digest;
};

// A loaded model. Any number of generators may share it, from any threads.
class Model {
 public:
  explicit Model(Config config, ProgressCallback on_progress = {});
  // On a runner that is ready, without reading the folder.
  Model(Config config, std::unique_ptr<Runner> runner, std::unique_ptr<const Model> draft);
  ~Model();

  const Config& config() const { return config_; }
  const Settings& settings() const { return settings_; }
  const Signature& signature() const { return signature_; }
  const ModelIdentity& identity() const { return identity_; }
  // GenAI's name for where the model runs, such as "CPU" or "CUDA".
  std::string_view device_type() const { return device_type_; }
  // None for a model that runs as a graph.
  const std::optional<AdapterTargets>& adapter_targets() const { return adapter_targets_; }
  const Model* draft() const { return draft_.get(); }
  // Null for a model that takes only text.
  const MediaEncoder* media_encoder() const { return media_encoder_.get(); }
  // Those that the media encoder applies, by the names of their files.
  std::span<const NamedAdapter> own_adapters() const { return own_adapters_; }
  // Null unless the decoder takes its text from a folder's model.embedding.
  const ort::EmbeddingGraph* embedding_graph() const { return embedding_.get(); }
  Scheduler& scheduler() const { return *scheduler_; }
  const SharedTokenizer& tokenizer() const { return tokenizer_; }
  // Made on first use.
  const GrammarCompiler& grammars() const;

 private:
  Config config_;
  Settings settings_;
  std::string_view device_type_ = "CPU";
  Signature signature_;
  ModelIdentity identity_;
  std::optional<AdapterTargets> adapter_targets_;
  std::shared_ptr<const ort::EmbeddingGraph> embedding_;
  std::unique_ptr<Scheduler> scheduler_;
  std::unique_ptr<const MediaEncoder> media_encoder_;  // may use the scheduler's runner
  std::vector<NamedAdapter> own_adapters_;
  SharedTokenizer tokenizer_{config_};
  mutable std::mutex grammars_mutex_;
  mutable std::unique_ptr<const GrammarCompiler> grammars_;
  std::unique_ptr<const Model> draft_;
};

}  // namespace tokenmill
