#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "engine/model.h"
#include "model/runner.h"

namespace tokenmill {

// `path` is an .onnx_adapter file, or a folder that PEFT saved.
NamedAdapter load_adapter(const Model& model, const std::filesystem::path& path,
                          const std::string& name);

// GenAI's set of a model's adapters, by name. Any thread may use it.
class Adapters {
 public:
  explicit Adapters(std::shared_ptr<const Model> model) : model_(std::move(model)) {}

  void load(const std::filesystem::path& path, const std::string& name);
  // Fails while anything holds what `find` gave.
  void unload(const std::string& name);
  NamedAdapter find(const std::string& name) const;
  // For one that `find` gave.
  NamedAdapter find(const AdapterPtr& loaded) const;

  const Model& model() const { return *model_; }

 private:
  const NamedAdapter& at(const std::string& name) const;

  std::shared_ptr<const Model> model_;
  mutable std::mutex mutex_;
  std::map<std::string, NamedAdapter> adapters_;
};

}  // namespace tokenmill
