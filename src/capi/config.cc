#include "capi/boundary.h"
#include "capi/handles.h"
#include "engine/inspect.h"
#include "formats/config_files.h"
#include "tokenmill_c.h"

using namespace tokenmill;
using namespace tokenmill::capi;

namespace {

DeviceFilter& filter_of(OgaConfig* config, const char* provider) {
  return config->config.decoder.session_options.provider(provider).filter;
}

}  // namespace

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

OgaResult* OgaConfigSetDecoderProviderOptionsHardwareDeviceType(OgaConfig* config,
                                                                const char* provider,
                                                                const char* device_type) {
  return guarded({REQUIRED(config), REQUIRED(provider), REQUIRED(device_type)},
                 [&] { filter_of(config, provider).type = hardware_type(device_type); });
}

OgaResult* OgaConfigClearDecoderProviderOptionsHardwareDeviceType(OgaConfig* config,
                                                                  const char* provider) {
  return guarded({REQUIRED(config), REQUIRED(provider)},
                 [&] { filter_of(config, provider).type.reset(); });
}

OgaResult* OgaConfigSetDecoderProviderOptionsHardwareDeviceId(OgaConfig* config,
                                                              const char* provider,
                                                              uint32_t device_id) {
  return guarded({REQUIRED(config), REQUIRED(provider)},
                 [&] { filter_of(config, provider).device_id = device_id; });
}

OgaResult* OgaConfigClearDecoderProviderOptionsHardwareDeviceId(OgaConfig* config,
                                                                const char* provider) {
  return guarded({REQUIRED(config), REQUIRED(provider)},
                 [&] { filter_of(config, provider).device_id.reset(); });
}

OgaResult* OgaConfigSetDecoderProviderOptionsHardwareVendorId(OgaConfig* config,
                                                              const char* provider,
                                                              uint32_t vendor_id) {
  return guarded({REQUIRED(config), REQUIRED(provider)},
                 [&] { filter_of(config, provider).vendor_id = vendor_id; });
}

OgaResult* OgaConfigClearDecoderProviderOptionsHardwareVendorId(OgaConfig* config,
                                                                const char* provider) {
  return guarded({REQUIRED(config), REQUIRED(provider)},
                 [&] { filter_of(config, provider).vendor_id.reset(); });
}

OgaResult* TokenmillInspect(const OgaConfig* config, const char** json) {
  return guarded({REQUIRED(config), REQUIRED(json)},
                 [&] { *json = owned_string(inspect(config->config)); });
}
