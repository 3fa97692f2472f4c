#include "engine/identity.h"

#include <string>
#include <string_view>
#include <variant>

#include "backends/ort/providers.h"
#include "base/format.h"
#include "base/os/mapped_file.h"
#include "formats/digest.h"
#include "formats/weights_digest.h"

namespace tokenmill {
namespace {

// Never a whole path, which says too much about a machine to go into a file.
std::string short_name(const std::filesystem::path& folder) {
  constexpr std::string_view kHubPrefix = "models--";
  std::string name;
  for (const std::filesystem::path& part : folder.lexically_normal()) {
    if (!part.empty()) name = part.string();
    if (!name.starts_with(kHubPrefix)) continue;
    name.erase(0, kHubPrefix.size());
    if (const size_t dashes = name.find("--"); dashes != std::string::npos) {
      name.replace(dashes, 2, "/");
    }
    break;
  }
  return name;
}

std::string backend_of(const CpuPlan& plan, const Config&) {
  return formatted("cpu {} {}", plan.options.kernels->name, name_of(plan.options.kv_type));
}

std::string backend_of(const CudaPlan&, const Config&) { return "cuda"; }

std::string backend_of(const OrtPlan& plan, const Config& config) {
  return formatted("ort {} {}", plan.version, ort::device_type(config.decoder.session_options));
}

// A checkpoint's config decides much beside the weights, such as how positions turn.
std::string config_digest(const Config& config) {
  if (config.format != ModelFormat::kCheckpoint) return "";
  return Digest().add(MappedFile(config.folder / "config.json").bytes()).hex();
}

}  // namespace

ModelIdentity identify(const Config& config, const Settings& settings, const Plan& plan) {
  const std::string backend =
      std::visit([&](const auto& chosen) { return backend_of(chosen, config); }, plan);
  return {
      short_name(config.folder), weights_digest(config),
      formatted("{} {} {} {} {}", TOKENMILL_VERSION, backend, static_cast<int>(settings.weights),
                static_cast<int>(settings.activations), config_digest(config))};
}

}  // namespace tokenmill
