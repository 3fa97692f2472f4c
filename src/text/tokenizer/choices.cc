#include "text/tokenizer/choices.h"

namespace tokenmill::tokenizer {

std::vector<Field> steps_of(const Field& component, std::string_view list_key) {
  if (component.is_null()) return {};
  if (component["type"].string() != "Sequence") return {component};
  std::vector<Field> steps;
  component[list_key].for_each_item([&](const Field& item) {
    for (const Field& step : steps_of(item, list_key)) steps.push_back(step);
    if (steps.size() > kMaxSteps) fail("\"{}\" has more than {} steps", list_key, kMaxSteps);
  });
  return steps;
}

}  // namespace tokenmill::tokenizer
