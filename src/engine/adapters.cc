#include "engine/adapters.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/folder_path.h"
#include "engine/scheduler.h"
#include "formats/adapters.h"
#include "formats/weights_digest.h"

namespace tokenmill {
namespace {

Adapter read_adapter(const std::filesystem::path& path, const Model& model) {
  const std::optional<AdapterTargets>& targets = model.adapter_targets();
  if (std::filesystem::is_directory(path)) {
    if (!targets) {
      fail(
          "a PEFT folder needs Tokenmill's own backend, and this model runs on ONNX Runtime, "
          "which takes .onnx_adapter files");
    }
    std::vector<LowRank> updates =
        read_peft_folder(without_final_slash(path), targets->shape, targets->layers);
    for (LowRank& update : updates) {
      validate(update, targets->shape, targets->layers);
      update = targets->rescaling.applied_to(update);
    }
    return {{}, std::move(updates)};
  }
  NamedTensors inputs = read_adapter_file(path);
  if (!targets) return {std::move(inputs), {}};
  return {{}, fill_slots(inputs, targets->slots, targets->shape)};
}

}  // namespace

NamedAdapter load_adapter(const Model& model, const std::filesystem::path& path,
                          const std::string& name) {
  try {
    const Adapter adapter = read_adapter(path, model);
    return {model.scheduler().load_adapter(adapter), name, weights_digest(adapter)};
  } catch (const Error& error) {
    fail("the adapter \"{}\" cannot be loaded from {}: {}", name, path.string(), error.what());
  }
}

void Adapters::load(const std::filesystem::path& path, const std::string& name) {
  NamedAdapter adapter = load_adapter(*model_, path, name);
  const std::scoped_lock lock(mutex_);
  if (!adapters_.emplace(name, std::move(adapter)).second) {
    fail("an adapter named \"{}\" is loaded already", name);
  }
}

void Adapters::unload(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (at(name).loaded.use_count() > 1) {
    fail("the adapter \"{}\" is still in use: destroy the generators that activated it", name);
  }
  adapters_.erase(name);
}

NamedAdapter Adapters::find(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return at(name);
}

NamedAdapter Adapters::find(const AdapterPtr& loaded) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::find_if(adapters_,
                              [&](const auto& entry) { return entry.second.loaded == loaded; })
      ->second;
}

const NamedAdapter& Adapters::at(const std::string& name) const {
  const auto found = adapters_.find(name);
  if (found == adapters_.end()) fail("no adapter named \"{}\" is loaded", name);
  return found->second;
}

}  // namespace tokenmill
