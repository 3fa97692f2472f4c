#include "text/tokenizer/byte_level.h"
#include "text/tokenizer/choices.h"
#include "text/tokenizer/components.h"

namespace tokenmill::tokenizer {
namespace {

// Files repeat the pre-tokenizer's options here, where they mean nothing.
class ByteLevelDecoder final : public Decoder {
 public:
  static std::unique_ptr<const Decoder> read(const Field&) {
    return std::make_unique<ByteLevelDecoder>();
  }

  void append(std::string_view spelling, std::string& bytes) const override {
    byte_level::append_bytes(spelling, bytes);
  }
};

constexpr Choice<std::unique_ptr<const Decoder> (*)(const Field&)> kDecoders[] = {
    {"ByteLevel", ByteLevelDecoder::read},
};

}  // namespace

std::unique_ptr<const Decoder> read_decoder(const Field& field) {
  const std::vector<Field> steps = steps_of(field, "decoders");
  if (steps.size() != 1) field.fail_expecting("one decoder");
  return choose(kDecoders, "decoder", steps[0]["type"].string())(steps[0]);
}

}  // namespace tokenmill::tokenizer
