#include <algorithm>

#include "text/tokenizer/choices.h"
#include "text/tokenizer/components.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {
namespace {

// A word is one token, or else unknown.
class WordLevel : public Model {
 public:
  explicit WordLevel(const Field& field)
      : vocabulary_(field["vocab"]), unknown_(field["unk_token"].string()) {}

  const Vocabulary& vocabulary() const final { return vocabulary_; }

  TextSink writing_to(std::vector<int32_t>& ids) const final {
    return [this, &ids](std::string_view word, bool) {
      const size_t start = ids.size();
      if (append_tokens(word, ids)) return;
      ids.resize(start);
      ids.push_back(vocabulary_.required(unknown_, "\"unk_token\""));
    };
  }

 private:
  // Returns false if the word is unknown.
  virtual bool append_tokens(std::string_view word, std::vector<int32_t>& ids) const {
    const std::optional<int32_t> id = vocabulary_.find(word);
    if (id) ids.push_back(*id);
    return id.has_value();
  }

  Vocabulary vocabulary_;
  std::string unknown_;
};

// Takes the longest token at each place in turn. Where there is none, the whole word is unknown.
class WordPiece final : public WordLevel {
 public:
  explicit WordPiece(const Field& field)
      : WordLevel(field),
        prefix_(field["continuing_subword_prefix"].string()),
        max_characters_(field["max_input_chars_per_word"].count()) {
    vocabulary().require_short_tokens();
  }

 private:
  bool append_tokens(std::string_view word, std::vector<int32_t>& ids) const override {
    const size_t characters = word.size() - std::ranges::count_if(word, utf8::is_continuation);
    if (characters > max_characters_) return false;
    std::string spelling;
    for (size_t prefix_size = 0; !word.empty(); prefix_size = prefix_.size()) {
      spelling.assign(prefix_, 0, prefix_size).append(word.substr(0, vocabulary().longest()));
      std::optional<int32_t> id;
      while (spelling.size() > prefix_size && !(id = vocabulary().find(spelling))) {
        spelling.pop_back();
      }
      if (!id) return false;
      ids.push_back(*id);
      word.remove_prefix(spelling.size() - prefix_size);
    }
    return true;
  }

  std::string prefix_;  // Of each token but a word's first.
  size_t max_characters_;
};

template <class T>
std::unique_ptr<const Model> read(const Field& field) {
  return std::make_unique<T>(field);
}

constexpr Choice<std::unique_ptr<const Model> (*)(const Field&)> kModels[] = {
    {"BPE", read_bpe},
    {"Unigram", read_unigram},
    {"WordLevel", read<WordLevel>},
    {"WordPiece", read<WordPiece>},
};

// Early files, such as those of GPT-2, T5 and BERT, give no type.
std::string_view type_of(const Field& model) {
  if (!model["type"].is_null()) return model["type"].string();
  if (!model["merges"].is_null()) return "BPE";
  if (model["vocab"].is_array()) return "Unigram";
  return model["continuing_subword_prefix"].is_null() ? "WordLevel" : "WordPiece";
}

}  // namespace

std::unique_ptr<const Model> read_model(const Field& field) {
  return choose(kModels, "model", type_of(field))(field);
}

}  // namespace tokenmill::tokenizer
