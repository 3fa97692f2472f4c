#include "base/format.h"
#include "base/json.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/model_options.h"

namespace tokenmill::cli {
namespace {

enum class Unit { kNone, kBytes };

struct Row {
  const char* label;
  const char* pointer;  // into the library's description
  Unit unit = Unit::kNone;
};

constexpr Row kRows[] = {
    {"Folder", "/folder"},
    {"Format", "/format"},
    {"Type", "/type"},
    {"Context length", "/context_length"},
    {"Backend", "/backend"},
    {"Reason", "/reason"},
    {"ONNX Runtime", "/onnxruntime"},
    {"Media graphs", "/media_graphs"},
    {"Device", "/device"},
    {"Card", "/card/name"},
    {"Card number", "/card/id"},
    {"Compute capability", "/card/capability"},
    {"Free on the card", "/card/free_bytes", Unit::kBytes},
    {"CUDA graphs", "/cuda_graphs"},
    {"Instruction set", "/instruction_set"},
    {"Threads", "/threads"},
    {"Layers", "/shape/layers"},
    {"Hidden size", "/shape/hidden_size"},
    {"Feed-forward size", "/shape/feed_forward_size"},
    {"Heads", "/shape/heads"},
    {"KV heads", "/shape/kv_heads"},
    {"Head size", "/shape/head_size"},
    {"Vocabulary", "/shape/vocab_size"},
    {"Weights", "/weights"},
    {"Activations", "/activations"},
    {"KV cache", "/kv"},
    {"Memory for weights", "/memory/weights_bytes", Unit::kBytes},
    {"Memory for scratch", "/memory/scratch_bytes", Unit::kBytes},
    {"Memory per token", "/memory/kv_bytes_per_token", Unit::kBytes},
    {"Speech encoder", "/speech_encoder/backend"},
    {"  Layers", "/speech_encoder/layers"},
    {"  Mel bins", "/speech_encoder/mel_bins"},
    {"  Frames per clip", "/speech_encoder/frames"},
    {"  Weights", "/speech_encoder/weights"},
    {"  Memory", "/speech_encoder/weights_bytes", Unit::kBytes},
    {"  Memory per clip", "/speech_encoder/clip_bytes", Unit::kBytes},
    {"Image encoder", "/image_encoder/backend"},
    {"  Layers", "/image_encoder/layers"},
    {"  Hidden size", "/image_encoder/hidden_size"},
    {"  Tile's side", "/image_encoder/tile_pixels"},
    {"  Tokens per tile", "/image_encoder/tile_tokens"},
    {"  Weights", "/image_encoder/weights"},
    {"  Memory", "/image_encoder/weights_bytes", Unit::kBytes},
};

std::string readable(const Json& value) {
  if (value.is_null()) return "none";
  if (value.is_boolean()) return value.get<bool>() ? "on" : "off";
  if (value.is_string()) return value;
  if (!value.is_array()) return value.dump();
  std::string list;
  for (const Json& item : value) list += (list.empty() ? "" : "; ") + readable(item);
  return list;
}

}  // namespace

void inspect(const ModelOptions& model, Format format) {
  const std::string text = Tokenmill::Inspect(*open_config(model)).p_;
  if (format == Format::kJson) {
    print_result(text + '\n');
    return;
  }
  const Json description = Json::parse(text);
  for (const Row& row : kRows) {
    const Json::json_pointer pointer(row.pointer);
    if (!description.contains(pointer)) continue;
    const Json& value = description[pointer];
    print_result(formatted("{:<20}{}\n", row.label,
                           row.unit == Unit::kBytes ? readable_size(value) : readable(value)));
  }
}

}  // namespace tokenmill::cli
