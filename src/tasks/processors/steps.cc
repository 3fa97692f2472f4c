#include "tasks/processors/steps.h"

#include "base/error.h"
#include "base/files.h"
#include "base/tensor.h"

namespace tokenmill {
namespace {

// A step may name its inputs, which must be the outputs of those before it, in order.
void check_wiring(const JsonValue& operation) {
  const std::optional<JsonValue> inputs = operation.find("inputs");
  if (!inputs) return;
  size_t index = 0;
  for (const JsonValue& input : inputs->elements()) {
    if (index++ == 0 ? input.text() != ":0" : !input.text().ends_with(":1")) {
      input.reject("the image of the step before, or its mask");
    }
  }
}

}  // namespace

Steps Steps::for_images(const Config& config) {
  if (!config.vision) fail("the config of {} has no model.vision", config.folder.string());
  const auto file = path_inside(config.folder, config.vision->config_filename);
  return Steps(JsonValue::from_file(file).at("processor").at("transforms"));
}

Steps Steps::for_sounds(const Config& config) {
  const auto file = path_inside(config.folder, config.speech ? config.speech->config_filename
                                                             : "audio_processor_config.json");
  return Steps(JsonValue::from_file(file).at("feature_extraction").at("sequence"));
}

bool Steps::take(std::string_view type) {
  if (next_ == steps_.size() || next_type().text() != type) return false;
  attributes_.refuse_other_keys();
  const JsonValue operation = steps_[next_++].at("operation");
  check_wiring(operation);
  attributes_ = ProcessorSettings(operation.find("attrs"));
  attributes_.ignore({"_comment"});
  return true;
}

ProcessorSettings& Steps::expect(std::string_view type) {
  if (take(type)) return attributes_;
  if (next_ == steps_.size()) fail("{} lacks the step {}", list_.place(), type);
  next_type().reject(formatted("\"{}\" for this type of model", type));
}

void Steps::require_list(std::string_view key, const std::vector<int32_t>& values) {
  attributes_.ignore({key});
  const JsonValue given = steps_[next_ - 1].at("operation").at("attrs").at(key);
  if (given.integers() != values)
    given.reject(describe_shape(std::vector<int64_t>(values.begin(), values.end())));
}

void Steps::finish() const {
  attributes_.refuse_other_keys();
  if (next_ < steps_.size()) {
    fail("{}, but this type of model has no further step", next_type().describe());
  }
}

bool Steps::take_decoding() {
  const std::optional<JsonValue> order = expect("DecodeImage").find("color_space");
  const bool blue_first = order && order->text() == "BGR";
  if (order && !blue_first && order->text() != "RGB") order->reject(R"("RGB" or "BGR")");
  // Despite its name, this step swaps red and blue whichever comes first.
  return blue_first != take("ConvertRGB");
}

Normalisation Steps::take_normalisation(bool blue_first) {
  const double factor = expect("Rescale").number("rescale_factor", kClipNormalisation.factor);
  Normalisation normalisation;
  if (take("Normalize")) {
    normalisation = kClipNormalisation;
    attributes_.read_statistics("mean", "std", normalisation);
    const bool qwen2 = attributes_.flag("qwen2_5_vl", false);
    const bool qwen3 = attributes_.flag("qwen3_vl", false);
    blue_first = blue_first != (qwen2 || qwen3);
  }
  normalisation.factor = factor;
  normalisation.blue_first = blue_first;
  return normalisation;
}

Filter Steps::filter() {
  const std::optional<JsonValue> name = attributes_.find("interpolation");
  if (!name || name->text() == "CUBIC") return Filter::kBicubic;
  if (name->text() == "LINEAR") return Filter::kBilinear;
  if (name->text() == "LANCZOS") return Filter::kLanczos;
  if (name->text() == "NEAREST") return Filter::kNearest;
  name->reject("CUBIC, LINEAR, LANCZOS or NEAREST");
}

}  // namespace tokenmill
