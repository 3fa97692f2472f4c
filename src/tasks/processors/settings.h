#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "formats/json_value.h"
#include "media/pixel_values.h"
#include "model/config.h"

// Reading processor configs, in transformers' form and in GenAI's.
namespace tokenmill {

// The longest side that a config may ask for, in pixels. It is also transformers' for SmolVLM.
inline constexpr size_t kMaxConfiguredSide = 4096;

// A JSON object that remembers which keys were asked for.
class ProcessorSettings {
 public:
  // None stands for an empty object.
  explicit ProcessorSettings(std::optional<JsonValue> object = {}) : object_(std::move(object)) {}

  std::optional<JsonValue> find(std::string_view key);
  // From 1 to `maximum`.
  size_t size(std::string_view key, size_t fallback, size_t maximum);
  double number(std::string_view key, double fallback);
  // GenAI's configs write these as 0 and 1.
  bool flag(std::string_view key, bool fallback);
  // Replaces the mean and the deviation by those that are given: one number, or three.
  void read_statistics(std::string_view mean_key, std::string_view deviation_key,
                       Normalisation& normalisation);

  // For a key of which one value is implemented.
  void require(std::string_view key, double value);
  void require(std::string_view key, std::string_view value);
  void ignore(std::initializer_list<std::string_view> keys);
  void refuse_other_keys() const;

 private:
  std::optional<JsonValue> object_;
  std::set<std::string, std::less<>> asked_;
};

// The `part` of a checkpoint's processor_config.json or, as transformers wrote it before version
// 5, its preprocessor_config.json.
ProcessorSettings checkpoint_settings(const Config& config, std::string_view part);

}  // namespace tokenmill
