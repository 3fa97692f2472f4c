#include "text/tokenizer/bpe.h"
#include "text/tokenizer/choices.h"
#include "text/tokenizer/components.h"

namespace tokenmill::tokenizer {
namespace {

constexpr Choice<std::unique_ptr<const Model> (*)(const Field&)> kModels[] = {
    {"BPE", read_bpe},
};

}  // namespace

std::unique_ptr<const Model> read_model(const Field& field) {
  // Early files, GPT-2's among them, give no type.
  const bool is_early_bpe = field["type"].is_null() && !field["merges"].is_null();
  return choose(kModels, "model", is_early_bpe ? "BPE" : field["type"].string())(field);
}

}  // namespace tokenmill::tokenizer
