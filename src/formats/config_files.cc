#include "formats/config_files.h"

#include "base/error.h"
#include "formats/checkpoint_config.h"
#include "formats/folder.h"
#include "formats/genai_config.h"
#include "formats/hub_cache.h"

namespace tokenmill {

Config load_config(std::string_view folder_or_hub_name) {
  // Absolute, because the program may change its working folder before it loads the rest.
  const auto folder = std::filesystem::absolute(find_model_folder(folder_or_hub_name));
  if (const auto file = find_file(folder, "genai_config.json")) return read_genai_config(*file);
  if (const auto file = find_file(folder, "config.json")) return read_checkpoint_config(*file);
  fail("{} holds no model: it has neither genai_config.json nor config.json", folder.string());
}

}  // namespace tokenmill
