#include "text/tokenizer/choices.h"
#include "text/tokenizer/components.h"

namespace tokenmill::tokenizer {
namespace {

// A template can name a long list of ids many times over.
constexpr size_t kMaxFrameTokens = 1024;

// It trims the tokens' offsets in the text, which we do not report.
void read_byte_level(const Field&, Frame&) {}

// Both sides are written as a spelling and its id.
void read_bert(const Field& field, Frame& frame) {
  frame.before.insert(frame.before.begin(), field["cls"].item(1).token_id());
  frame.after.push_back(field["sep"].item(1).token_id());
}

void read_template(const Field& field, Frame& frame) {
  if (!frame.before.empty() || !frame.after.empty()) {
    fail("more than one \"TemplateProcessing\" is not supported");
  }
  const Field pieces = field["single"];
  int texts = 0;
  pieces.for_each_item([&](const Field& piece) {
    if (const Field text = piece["Sequence"]; !text.is_null()) {
      if (text["id"].string() != "A") piece.fail_expecting("the sequence \"A\"");
      ++texts;
      return;
    }
    std::vector<int32_t>& side = texts == 0 ? frame.before : frame.after;
    const Field token = field["special_tokens"][piece["SpecialToken"]["id"].string()];
    token["ids"].for_each_item([&](const Field& id) { side.push_back(id.token_id()); });
    if (frame.before.size() + frame.after.size() > kMaxFrameTokens) {
      fail("\"TemplateProcessing\" adds more than {} tokens", kMaxFrameTokens);
    }
  });
  if (texts != 1) pieces.fail_expecting("a template with one \"Sequence\"");
}

constexpr Choice<StepReader<Frame>> kPostProcessors[] = {
    {"BertProcessing", read_bert},
    {"ByteLevel", read_byte_level},
    {"RobertaProcessing", read_bert},
    {"TemplateProcessing", read_template},
};

}  // namespace

Frame read_post_processors(const Field& field) {
  return read_steps(kPostProcessors, "post-processor", steps_of(field, "processors"));
}

}  // namespace tokenmill::tokenizer
