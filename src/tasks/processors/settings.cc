#include "tasks/processors/settings.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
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

}  // namespace tokenmill
