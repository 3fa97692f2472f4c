#include "cli/loaded_model.h"

#include "base/json.h"
#include "cli/hub/models.h"

namespace tokenmill::cli {

std::unique_ptr<OgaConfig> open_config(const ModelOptions& options) {
  auto config = OgaConfig::Create(find_or_pull_model(options.name).string().c_str());
  Json overlay;
  Json& session = overlay["model"]["decoder"]["session_options"];
  if (options.weights) session["tokenmill.weights"] = *options.weights;
  if (options.threads) session["intra_op_num_threads"] = *options.threads;
  if (!session.is_null()) config->Overlay(overlay.dump().c_str());
  return config;
}

LoadedModel::LoadedModel(const OgaConfig& config)
    : handle(OgaModel::Create(config)), description(Tokenmill::Inspect(config).p_) {
  const Json facts = Json::parse(description);
  context_length = facts.at("context_length");
  vocab_size = facts.at("shape").at("vocab_size");
}

std::unique_ptr<OgaGeneratorParams> LoadedModel::make_params() const {
  auto params = OgaGeneratorParams::Create(*handle);
  params->SetSearchOption("max_length", static_cast<double>(context_length));
  for (const char* name : {"batch_size", "num_beams", "num_return_sequences"}) {
    params->SetSearchOption(name, 1);
  }
  return params;
}

}  // namespace tokenmill::cli
