// genai_config.json and overlays, a checkpoint's configs, a processor's, and PEFT's.
#include "formats/adapters.h"
#include "formats/config_files.h"
#include "fuzz/harness.h"
#include "fuzz/models.h"
#include "model/settings.h"
#include "tasks/processors/family.h"

namespace tokenmill::fuzz {
namespace {

// It stops short of the pixels, which a sound config may make hundreds of megabytes.
void read_processor(const Config& config) {
  static const std::map<std::string, decltype(&smolvlm_family)> families = {
      {"gemma3", gemma3_family},      {"phi3v", phi3v_family},      {"phi4mm", phi4mm_family},
      {"qwen2_5_vl", qwen_vl_family}, {"idefics3", smolvlm_family},
  };
  if (config.type == "whisper") read_whisper_features(config);
  if (!families.contains(config.type)) return;
  const auto family = families.at(config.type)(config, tiny_tokenizer());
  family->layout(Image::blank(1, 90));
  const ImageLayout layout = family->layout(Image::blank(40, 30));
  expect(layout.tokens > 0, "an image has tokens");
}

}  // namespace

void run(const Parts& parts) {
  const std::filesystem::path& folder = folder_of(parts);
  if (parts.contains("adapter_config.json")) {
    return read_weights(read_peft_folder(folder, kTinyShape, 1));
  }
  Config config = load_config(folder.string());
  if (parts.contains("overlay.json")) {
    attempt([&] { overlay_config(config, part(parts, "overlay.json")); });
  }
  attempt([&] { read_settings(config.decoder.session_options.entries); });
  attempt([&] { read_processor(config); });
  if (parts.contains("model.safetensors")) read_model(config);
}

}  // namespace tokenmill::fuzz
