#include "cli/model_options.h"

#include "base/json.h"
#include "cli/hub/models.h"
#include "cli/hub/progress.h"

namespace tokenmill::cli {

std::unique_ptr<OgaConfig> open_config(const ModelOptions& options) {
  auto config = OgaConfig::Create(find_or_pull_model(options.name).string().c_str());
  Json overlay;
  Json& session = overlay["model"]["decoder"]["session_options"];
  if (options.weights) session["tokenmill.weights"] = *options.weights;
  if (options.threads) session["intra_op_num_threads"] = *options.threads;
  if (!session.is_null()) config->Overlay(overlay.dump().c_str());
  if (options.device) {
    const size_t colon = options.device->find(':');
    config->ClearProviders();
    config->AppendProvider(options.device->substr(0, colon).c_str());
    if (colon != std::string::npos) {
      config->SetProviderOption("cuda", "device_id", options.device->substr(colon + 1).c_str());
    }
  }
  return config;
}

std::unique_ptr<OgaModel> load_model(const OgaConfig& config) {
  LoadingBar bar;
  return Tokenmill::CreateModel(config, [&](double share) { bar.update(share); });
}

std::unique_ptr<OgaAdapters> load_adapter(const OgaModel& model, const ModelOptions& options) {
  if (!options.adapter) return nullptr;
  auto adapters = OgaAdapters::Create(model);
  adapters->LoadAdapter(options.adapter->c_str(), kAdapter);
  return adapters;
}

}  // namespace tokenmill::cli
