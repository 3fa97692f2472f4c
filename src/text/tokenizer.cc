#include "text/tokenizer.h"

#include "base/error.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/components.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill {

// The file's "truncation" and "padding" are left over from training. Neither GenAI nor transformers
// applies them unasked, so they are not read.
struct Tokenizer::Pipeline {
  explicit Pipeline(const tokenizer::Field& file)
      : normalizers(tokenizer::read_normalizers(file["normalizer"])),
        pre_tokenizers(tokenizer::read_pre_tokenizers(file["pre_tokenizer"])),
        model(tokenizer::read_model(file["model"])),
        frame(tokenizer::read_post_processors(file["post_processor"])),
        decoder(tokenizer::read_decoder(file["decoder"])),
        added_tokens(file["added_tokens"], model->vocabulary(), normalizers) {}

  void encode(std::string_view text, std::vector<int32_t>& ids) const {
    tokenizer::TextSink to_words = model->writing_to(ids);
    for (size_t i = pre_tokenizers.size(); i-- > 0;) {
      to_words = pre_tokenizers[i]->feeding(std::move(to_words));
    }
    std::string buffer;
    added_tokens.in_raw_text().split(text, ids, [&](std::string_view raw) {
      added_tokens.in_normalized_text().split(normalized(normalizers, raw, buffer), ids, to_words);
    });
  }

  tokenizer::Normalizers normalizers;
  tokenizer::PreTokenizers pre_tokenizers;
  std::unique_ptr<const tokenizer::Model> model;
  tokenizer::Frame frame;
  std::unique_ptr<const tokenizer::Decoder> decoder;
  tokenizer::AddedTokens added_tokens;
};

Tokenizer::Tokenizer(const std::filesystem::path& tokenizer_json) {
  tokenizer::read_fields(tokenizer_json, [this](const tokenizer::Field& file) {
    pipeline_ = std::make_unique<Pipeline>(file);
  });
}

Tokenizer::~Tokenizer() = default;

std::vector<int32_t> Tokenizer::encode(std::string_view text, bool add_special_tokens) const {
  if (const size_t valid = utf8::valid_size(text); valid != text.size()) {
    fail("the text is not valid UTF-8 at byte {} (0x{:02X})", valid,
         static_cast<unsigned char>(text[valid]));
  }
  const tokenizer::Frame& frame = pipeline_->frame;
  std::vector<int32_t> ids;
  if (add_special_tokens) ids = frame.before;
  pipeline_->encode(text, ids);
  if (add_special_tokens) ids.insert(ids.end(), frame.after.begin(), frame.after.end());
  return ids;
}

std::string Tokenizer::decode(std::span<const int32_t> ids, bool skip_special_tokens) const {
  std::string bytes;
  for (const int32_t id : ids) append_bytes(id, skip_special_tokens, bytes);
  std::string text;
  if (!utf8::append_repaired(bytes, text).empty()) text += utf8::kReplacement;
  return text;
}

std::optional<int32_t> Tokenizer::token_id(std::string_view spelling) const {
  if (const auto id = pipeline_->added_tokens.find(spelling)) return id;
  return pipeline_->model->vocabulary().find(spelling);
}

void Tokenizer::append_bytes(int32_t id, bool skip_special_tokens, std::string& bytes) const {
  const tokenizer::AddedToken* added = pipeline_->added_tokens.with_id(id);
  if (added == nullptr) {
    pipeline_->decoder->append(pipeline_->model->vocabulary().spelling(id), bytes);
  } else if (!added->special || !skip_special_tokens) {
    pipeline_->decoder->append(added->text, bytes);
  }
}

}  // namespace tokenmill
