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

constexpr Choice<StepReader<Normalizers>> kNormalizers[] = {
    {"NFC", Nfc::read},
};

}  // namespace

Normalizers read_normalizers(const Field& field) {
  return read_steps(kNormalizers, "normalizer", steps_of(field, "normalizers"));
}

std::string_view normalized(const Normalizers& steps, std::string_view text, std::string& buffer) {
  for (const auto& step : steps) {
    buffer = step->apply(text);
    text = buffer;
  }
  return text;
}

}  // namespace tokenmill::tokenizer
