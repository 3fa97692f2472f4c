#include "text/tokenizer.h"

#include <mutex>
#include <utility>

#include "base/error.h"
#include "text/jinja/strings.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/components.h"
#include "text/tokenizer/decoder.h"
#include "text/tokenizer/utf8.h"
#include "text/tokenizer/word_cache.h"

namespace tokenmill {
namespace {

using tokenizer::TextSink;
using tokenizer::WordCache;

// Each call to encode borrows a cache, so that none is locked for each word.
class CachePool {
 public:
  std::unique_ptr<WordCache> take() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return std::make_unique<WordCache>();
    std::unique_ptr<WordCache> cache = std::move(idle_.back());
    idle_.pop_back();
    return cache;
  }

  void give_back(std::unique_ptr<WordCache> cache) {
    const std::scoped_lock lock(mutex_);
    if (idle_.size() < kMaxIdle) idle_.push_back(std::move(cache));
  }

 private:
  // Bounds what a burst of threads leaves behind.
  static constexpr size_t kMaxIdle = 32;

  std::mutex mutex_;
  std::vector<std::unique_ptr<WordCache>> idle_;
};

}  // namespace

// The file's "truncation" and "padding" are left over from training. Neither GenAI nor transformers
// applies them unasked, so they are not read.
struct Tokenizer::Pipeline {
  explicit Pipeline(const tokenizer::Field& file)
      : normalizers(tokenizer::read_normalizers(file["normalizer"])),
        pre_tokenizers(tokenizer::read_pre_tokenizers(file["pre_tokenizer"])),
        model(tokenizer::read_model(file["model"])),
        frame(tokenizer::read_post_processors(file["post_processor"])),
        decoder(file["decoder"]),
        added_tokens(file["added_tokens"], model->vocabulary(), normalizers) {
    if (auto cuts = model->harmless_cuts()) pre_tokenizers.push_back(std::move(*cuts));
  }

  TextSink words_to_ids(WordCache& cache, std::vector<int32_t>& ids) const {
    auto step = pre_tokenizers.rbegin();
    TextSink sink = model->writing_to(ids);
    // A word that the cache knows need not be respelled.
    if (step != pre_tokenizers.rend() && step->spells_bytes)
      sink = step++->feeding(std::move(sink));
    sink = [&cache, &ids, uncached = std::move(sink)](std::string_view word, bool opens) {
      cache.append(word, ids, [&] { uncached(word, opens); });
    };
    for (; step != pre_tokenizers.rend(); ++step) sink = step->feeding(std::move(sink));
    return sink;
  }

  void encode(std::string_view text, bool escaped, std::vector<int32_t>& ids) const {
    if (const size_t valid = utf8::valid_size(text); valid != text.size()) {
      fail("the text is not valid UTF-8 at byte {} (0x{:02X})", valid,
           static_cast<unsigned char>(text[valid]));
    }
    std::unique_ptr<WordCache> cache = caches.take();
    TextSink to_ids = words_to_ids(*cache, ids);
    if (escaped) {
      to_ids = [next = std::move(to_ids)](std::string_view piece, bool opens) {
        next(jinja::replaced(piece, kEscapedBracket, "<"), opens);
      };
    }
    tokenizer::NormalizerChain chain(normalizers);
    added_tokens.in_raw_text().split(text, true, ids, [&](std::string_view raw, bool opens) {
      const std::string_view normalized = chain.apply(raw);
      added_tokens.in_normalized_text().split(normalized, opens && chain.kept_start(), ids, to_ids);
    });
    caches.give_back(std::move(cache));
  }

  std::string_view spelling(int32_t id) const {
    const tokenizer::AddedToken* added = added_tokens.with_id(id);
    return added != nullptr ? added->text : model->vocabulary().spelling(id);
  }

  tokenizer::Normalizers normalizers;
  tokenizer::PreTokenizers pre_tokenizers;
  std::unique_ptr<const tokenizer::Model> model;
  tokenizer::Frame frame;
  tokenizer::Decoder decoder;
  tokenizer::AddedTokens added_tokens;
  mutable CachePool caches;
};

Tokenizer::Tokenizer(const std::filesystem::path& tokenizer_json) {
  tokenizer::read_fields(tokenizer_json, [this](const tokenizer::Field& file) {
    pipeline_ = std::make_unique<Pipeline>(file);
  });
}

Tokenizer::~Tokenizer() = default;

std::vector<int32_t> Tokenizer::encode(std::string_view text, bool add_special_tokens) const {
  const tokenizer::Frame& frame = pipeline_->frame;
  std::vector<int32_t> ids;
  if (add_special_tokens) ids = frame.before;
  pipeline_->encode(text, false, ids);
  if (add_special_tokens) ids.insert(ids.end(), frame.after.begin(), frame.after.end());
  return ids;
}

std::vector<int32_t> Tokenizer::encode_escaped(std::string_view text) const {
  std::vector<int32_t> ids;
  pipeline_->encode(text, true, ids);
  return ids;
}

std::string Tokenizer::decode(std::span<const int32_t> ids, bool skip_special_tokens) const {
  tokenizer::Decoder decoder = new_decoder();
  std::string text;
  for (const int32_t id : ids) append_text(id, skip_special_tokens, decoder, text);
  decoder.finish(text);
  return text;
}

std::optional<int32_t> Tokenizer::token_id(std::string_view spelling) const {
  if (const auto id = pipeline_->added_tokens.find(spelling)) return id;
  return pipeline_->model->vocabulary().find(spelling);
}

std::string Tokenizer::token_bytes(int32_t id) const {
  const std::string_view spelling = pipeline_->spelling(id);
  return spelling.empty() ? std::string() : new_decoder().bytes_of(spelling);
}

bool Tokenizer::is_special(int32_t id) const {
  const tokenizer::AddedToken* added = pipeline_->added_tokens.with_id(id);
  return added != nullptr && added->special;
}

tokenizer::Decoder Tokenizer::new_decoder() const { return pipeline_->decoder; }

void Tokenizer::append_text(int32_t id, bool skip_special_tokens, tokenizer::Decoder& decoder,
                            std::string& text) const {
  if (skip_special_tokens && is_special(id)) return decoder.skip_special_token();
  const std::string_view spelling = pipeline_->spelling(id);
  if (!spelling.empty()) decoder.append(spelling, text);
}

}  // namespace tokenmill
