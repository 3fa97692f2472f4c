#include "tasks/processors/settings.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/tensor.h"
#include "formats/folder.h"

namespace tokenmill {
namespace {

void read_channels(const std::optional<JsonValue>& value, Normalisation::PerChannel& channels) {
  if (!value) return;
  const std::vector<JsonValue> numbers =
      value->is_array() ? value->elements() : std::vector(channels.size(), *value);
  if (numbers.size() != channels.size()) value->reject("three numbers");
  for (size_t i = 0; i < channels.size(); ++i)
    channels[i] = static_cast<float>(numbers[i].number());
}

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

std::optional<JsonValue> ProcessorSettings::find(std::string_view key) {
  asked_.emplace(key);
  return object_ ? object_->find(key) : std::nullopt;
}

size_t ProcessorSettings::size(std::string_view key, size_t fallback, size_t maximum) {
  const std::optional<JsonValue> value = find(key);
  if (!value) return fallback;
  const size_t size = value->integer_from(1);
  if (size > maximum) value->reject(formatted("at most {}", maximum));
  return size;
}

double ProcessorSettings::number(std::string_view key, double fallback) {
  const std::optional<JsonValue> value = find(key);
  return value ? value->number() : fallback;
}

bool ProcessorSettings::flag(std::string_view key, bool fallback) {
  const std::optional<JsonValue> value = find(key);
  if (!value) return fallback;
  return value->is_boolean() ? value->boolean() : value->integer() != 0;
}

void ProcessorSettings::read_statistics(std::string_view mean_key, std::string_view deviation_key,
                                        Normalisation& normalisation) {
  read_channels(find(mean_key), normalisation.mean);
  const std::optional<JsonValue> deviation = find(deviation_key);
  read_channels(deviation, normalisation.deviation);
  if (deviation && std::ranges::min(normalisation.deviation) <= 0) deviation->reject("above 0");
}

void ProcessorSettings::require(std::string_view key, double value) {
  const std::optional<JsonValue> given = find(key);
  if (given && given->number() != value) given->reject(formatted("{}", value));
}

void ProcessorSettings::require(std::string_view key, std::string_view value) {
  const std::optional<JsonValue> given = find(key);
  if (given && given->text() != value) given->reject(formatted("\"{}\"", value));
}

void ProcessorSettings::ignore(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) asked_.emplace(key);
}

void ProcessorSettings::refuse_other_keys() const {
  if (!object_) return;
  for (const auto& [key, value] : object_->members()) {
    if (!asked_.contains(key)) fail("{} is an unknown attribute", value.place());
  }
}

ProcessorSettings checkpoint_settings(const Config& config, std::string_view part) {
  if (const auto file = find_file(config.folder, "processor_config.json")) {
    if (auto settings = JsonValue::from_file(*file).find(part)) {
      return ProcessorSettings(std::move(settings));
    }
  }
  return ProcessorSettings(JsonValue::from_file(config.folder / "preprocessor_config.json"));
}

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
