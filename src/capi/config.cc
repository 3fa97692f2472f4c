#include "capi/boundary.h"
#include "capi/handles.h"
#include "formats/config_files.h"
#include "tokenmill_c.h"

using namespace tokenmill;
using namespace tokenmill::capi;

OgaResult* OgaCreateConfig(const char* path, OgaConfig** out) {
  return guarded({REQUIRED(path), REQUIRED(out)}, [&] { *out = new OgaConfig{load_config(path)}; });
}

void OgaDestroyConfig(OgaConfig* config) { delete config; }

OgaResult* OgaConfigOverlay(OgaConfig* config, const char* json) {
  return guarded({REQUIRED(config), REQUIRED(json)}, [&] { overlay_config(config->config, json); });
}

OgaResult* OgaConfigClearProviders(OgaConfig* config) {
  return guarded({REQUIRED(config)}, [&] {
    config->config.decoder.session_options.clear_providers();
    // Whisper's encoder then follows the decoder.
    if (auto& encoder = config->config.encoder) encoder->session_options.clear_providers();
  });
}

OgaResult* OgaConfigAppendProvider(OgaConfig* config, const char* provider) {
  return guarded({REQUIRED(config), REQUIRED(provider)},
                 [&] { config->config.decoder.session_options.append_provider(provider); });
}

OgaResult* OgaConfigSetProviderOption(OgaConfig* config, const char* provider, const char* key,
                                      const char* value) {
  return guarded({REQUIRED(config), REQUIRED(provider), REQUIRED(key), REQUIRED(value)}, [&] {
    config->config.decoder.session_options.set_provider_option(provider, key, value);
  });
}

OgaResult* TokenmillInspect(const OgaConfig* config, const char** json) {
  return guarded({REQUIRED(config), REQUIRED(json)},
                 [&] { *json = owned_string(inspect(config->config)); });
}
