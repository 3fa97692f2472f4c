#include "cli/hub/needed_files.h"

#include <string_view>

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "base/onnx_storage.h"
#include "base/os/mapped_file.h"
#include "cli/hub/name.h"

namespace tokenmill::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kGenaiConfig = "genai_config.json";
constexpr const char* kCheckpointConfig = "config.json";
constexpr const char* kWeights = "model.safetensors";
constexpr const char* kWeightsIndex = "model.safetensors.index.json";
constexpr const char* kTokenizerConfig = "tokenizer_config.json";

class Selection {
 public:
  explicit Selection(const FolderView& folder) : folder_(folder) {}

  NeededFiles make() {
    const bool genai = has(kGenaiConfig);
    if (genai) {
      const Json config = read(kGenaiConfig);
      if (config.contains("model")) add_graphs(config["model"]);
      // A processor's steps are in these, unless the config names others.
      add_if_present("audio_processor_config.json");
      add_if_present("processor_config.json");
    } else {
      add_checkpoint();
    }
    add_tokenizer();
    NeededFiles needed{.present = {present_.begin(), present_.end()}, .absent = absent_};
    needed.present.emplace_back(genai ? kGenaiConfig : kCheckpointConfig);
    return needed;
  }

 private:
  bool has(const std::string& file) const { return folder_.files.contains(file); }

  Json read(const std::string& file) const {
    return parse_json(read_text_file(folder_.open(file), kMaxJsonBytes), folder_.name + '/' + file);
  }

  std::string add_required(const fs::path& name, std::string_view named_by) {
    std::string file = name.lexically_normal().generic_string();
    if (!is_plain_path(file) || !has(file)) {
      fail("{}/{} names the file {}, which is not in that folder", folder_.name, named_by,
           Json(file).dump(-1, ' ', false, Json::error_handler_t::replace));
    }
    present_.insert(file);
    return file;
  }

  void add_if_present(const std::string& file) {
    if (has(file)) present_.insert(file);
  }

  void add_expected(const std::string& file) {
    add_if_present(file);
    if (!has(file)) absent_.push_back(file);
  }

  // Each part of a model, such as its decoder or a stage of its pipeline, has a "filename".
  void add_graphs(const Json& part) {
    for (const auto& item : part.items()) {
      const Json& value = item.value();
      if (value.is_structured()) add_graphs(value);
      if (!value.is_string() || value.get<std::string>().empty()) continue;
      if (item.key() == "filename") add_graph(value);
      if (item.key().ends_with("_filename")) add_if_present(value);
    }
  }

  void add_graph(const std::string& name) {
    const std::string graph = add_required(name, kGenaiConfig);
    const MappedFile model(folder_.open(graph));
    if (const auto storage = read_onnx_storage(model.bytes())) {
      for (const ExternalTensor& tensor : storage->external) {
        add_required(fs::path(graph).parent_path() / tensor.location, graph);
      }
      return;
    }
    // A graph in another format cannot be asked. Its data is by custom named after it.
    for (const std::string& file : folder_.files) {
      if (file.starts_with(graph)) present_.insert(file);
    }
  }

  void add_checkpoint() {
    if (!has(kCheckpointConfig) || !(has(kWeightsIndex) || has(kWeights))) fail_for_no_model();
    // A gated model refuses this small file with a clearer error than its masked hashes give.
    const Json config = read(kCheckpointConfig);
    add_expected("generation_config.json");
    if (config.contains("vision_config") || config.contains("num_mel_bins")) {
      add_expected("preprocessor_config.json");
      add_expected("processor_config.json");
    }
    if (!has(kWeightsIndex)) {
      present_.insert(kWeights);
      return;
    }
    present_.insert(kWeightsIndex);
    const Json index = read(kWeightsIndex);
    if (!index.contains("weight_map") || !index["weight_map"].is_object()) {
      fail("{}/{} has no \"weight_map\" object", folder_.name, kWeightsIndex);
    }
    for (const Json& shard : index["weight_map"]) {
      add_required(shard.is_string() ? shard.get<std::string>() : shard.dump(), kWeightsIndex);
    }
  }

  void add_tokenizer() {
    add_expected("tokenizer.json");
    add_expected(kTokenizerConfig);
    add_if_present("special_tokens_map.json");
    add_if_present("chat_template.json");
    if (has(kTokenizerConfig) && read(kTokenizerConfig).contains("chat_template")) {
      add_if_present("chat_template.jinja");
    } else {
      add_expected("chat_template.jinja");
    }
  }

  [[noreturn]] void fail_for_no_model() const {
    std::string choices;
    for (const fs::path file : folder_.files) {
      if (file.filename() != kGenaiConfig) continue;
      choices += formatted("\n  {}/{}", folder_.name, file.parent_path().generic_string());
    }
    if (!choices.empty())
      fail("{} keeps its models in subfolders; name one:{}", folder_.name, choices);
    if (has(kCheckpointConfig))
      fail("{} has neither {} nor {}", folder_.name, kWeights, kWeightsIndex);
    fail("{} has neither {} nor {}", folder_.name, kGenaiConfig, kCheckpointConfig);
  }

  const FolderView& folder_;
  std::set<std::string> present_;
  std::vector<std::string> absent_;
};

}  // namespace

NeededFiles needed_files(const FolderView& folder) { return Selection(folder).make(); }

}  // namespace tokenmill::cli
