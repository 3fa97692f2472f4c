// A checkpoint's weights, in one file or in shards, and an adapter's in either of its forms.
#include "formats/adapters.h"
#include "formats/config_files.h"
#include "fuzz/harness.h"
#include "fuzz/models.h"

namespace tokenmill::fuzz {

void run(const Parts& parts) {
  const std::filesystem::path& folder = folder_of(parts);
  if (parts.contains("lora.onnx_adapter")) {
    const AdapterSlot slot{{0, LinearRole::kQkv, 0, kTinyShape.hidden_size}, "a", "b", {}};
    const NamedTensors inputs = read_adapter_file(folder / "lora.onnx_adapter");
    read_weights(fill_slots(inputs, {&slot, 1}, kTinyShape));
  } else if (parts.contains("adapter_config.json")) {
    read_weights(read_peft_folder(folder, kTinyShape, 1));
  } else {
    read_model(load_config(folder.string()));
  }
}

}  // namespace tokenmill::fuzz
