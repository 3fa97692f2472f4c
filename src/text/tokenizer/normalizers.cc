#include "text/tokenizer/choices.h"
#include "text/tokenizer/components.h"
#include "text/tokenizer/nfc.h"

namespace tokenmill::tokenizer {
namespace {

class Nfc final : public Normalizer {
 public:
  static void read(const Field&, Normalizers& steps) { steps.push_back(std::make_unique<Nfc>()); }

  std::string apply(std::string_view text) const override { return to_nfc(text); }
};

constexpr Choice<void (*)(const Field&, Normalizers&)> kNormalizers[] = {
    {"NFC", Nfc::read},
};

}  // namespace

Normalizers read_normalizers(const Field& field) {
  Normalizers steps;
  for (const Field& step : steps_of(field, "normalizers")) {
    choose(kNormalizers, "normalizer", step["type"].string())(step, steps);
  }
  return steps;
}

std::string_view normalized(const Normalizers& steps, std::string_view text, std::string& buffer) {
  for (const auto& step : steps) {
    buffer = step->apply(text);
    text = buffer;
  }
  return text;
}

}  // namespace tokenmill::tokenizer
