#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/json_value.h"
#include "media/pixel_values.h"
#include "model/config.h"
#include "tasks/processors/settings.h"

namespace tokenmill {

// What the vision encoders that descend from CLIP's expect.
inline constexpr Normalisation kClipNormalisation = {
    1.0 / 255, {0.48145466F, 0.4578275F, 0.40821073F}, {0.26862954F, 0.26130258F, 0.27577711F}};

// The steps of a GenAI folder's processor config, which a family takes in the order that it
// implements. A step or an attribute that it does not ask for is refused by name.
class Steps {
 public:
  static Steps for_images(const Config& config);
  static Steps for_sounds(const Config& config);

  // Moves on to the next step, if that has this type.
  bool take(std::string_view type);
  // The same, for a step that must come. Gives its attributes.
  ProcessorSettings& expect(std::string_view type);
  // For a list that the step last taken must have, since GenAI's default is not implemented.
  void require_list(std::string_view key, const std::vector<int32_t>& values);
  // Of the step last taken.
  ProcessorSettings& attributes() { return attributes_; }
  void finish() const;

  // DecodeImage and any ConvertRGB. Gives whether blue then comes first.
  bool take_decoding();
  // Rescale and any Normalize.
  Normalisation take_normalisation(bool blue_first);
  // The current step's "interpolation".
  Filter filter();

 private:
  explicit Steps(JsonValue list) : list_(std::move(list)), steps_(list_.elements()) {}

  JsonValue next_type() const { return steps_[next_].at("operation").at("type"); }

  JsonValue list_;
  std::vector<JsonValue> steps_;
  size_t next_ = 0;
  ProcessorSettings attributes_;
};

}  // namespace tokenmill
