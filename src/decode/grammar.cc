#include "decode/grammar.h"

#include <xgrammar/compiler.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/os/classic_locale.h"
#include "decode/grammar_text.h"
#include "decode/json_schema.h"
#include "decode/work_limit.h"
#include "text/tokenizer.h"

namespace {

// XGrammar only warns where it drops part of a grammar. Those are errors here.
thread_local std::string first_warning;

}  // namespace

namespace xgrammar {

// NOLINTNEXTLINE(readability-identifier-naming)
[[noreturn]] void LogFatalImpl(const std::string& /*file*/, int /*line*/,
                               const std::string& message) {
  const size_t check = message.starts_with("Check failed") ? message.find("is false: ") : SIZE_MAX;
  throw tokenmill::Error(check == SIZE_MAX ? message : message.substr(check + 10));
}

// NOLINTNEXTLINE(readability-identifier-naming)
void LogMessageImpl(const std::string& /*file*/, int /*line*/, int /*level*/,
                    const std::string& message) {
  if (first_warning.empty()) first_warning = message;
}

}  // namespace xgrammar

namespace tokenmill {
namespace {

constexpr size_t kRememberedGrammars = 16;
constexpr int64_t kSharedMaskBytes = int64_t{32} << 20;
// Room for deep indentation, and an end to the blank lines that small models fall into.
constexpr int kMaxWhitespace = 40;

// No UTF-8 has the byte 0xFF, so a special token matches only where a grammar names it.
std::vector<std::string> vocabulary_of(const Tokenizer& tokenizer, size_t size) {
  std::vector<std::string> texts(size);
  for (int32_t id = 0; std::cmp_less(id, size); ++id) {
    texts[id] = (tokenizer.is_special(id) ? "\xFF" : "") + tokenizer.token_bytes(id);
  }
  return texts;
}

xgrammar::Grammar from_schema(std::string_view text) {
  const NarrowedSchema schema = narrow_schema(text);
  if (!schema.separators) {
    return xgrammar::Grammar::FromJSONSchema(schema.json, true, {}, {}, true, kMaxWhitespace);
  }
  return xgrammar::Grammar::FromJSONSchema(schema.json, false, {}, schema.separators);
}

}  // namespace

struct GrammarCompiler::Backend {
  using Key = std::pair<std::string, std::string>;

  Backend(std::shared_ptr<const Tokenizer> source, size_t vocab_size, std::vector<int32_t> ends)
      : tokenizer(std::move(source)),
        eos_ids(std::move(ends)),
        vocabulary(vocabulary_of(*tokenizer, vocab_size), xgrammar::VocabType::RAW, {}, eos_ids),
        // Masks are made as they are first needed, and on the caller's thread.
        compiler(vocabulary, 1, true, kSharedMaskBytes, true) {}

  xgrammar::Grammar from_lark(std::string_view text) const {
    const LarkParts parts = split_lark(text, *tokenizer);
    std::vector<xgrammar::NamedGrammar> schemas;
    schemas.reserve(parts.schemas.size());
    for (const auto& [name, schema] : parts.schemas) schemas.push_back({name, from_schema(schema)});
    return xgrammar::Grammar::FromLark(parts.grammar, vocabulary, schemas);
  }

  xgrammar::Grammar read(const Guidance& guidance) const {
    if (guidance.type == "json_schema") return from_schema(guidance.data);
    if (guidance.type == "lark_grammar") return from_lark(guidance.data);
    return from_lark(lark_for_regex(guidance.data));
  }

  xgrammar::CompiledGrammar compile_anew(const Guidance& guidance) {
    const ClassicLocale classic;
    xgrammar::CompiledGrammar compiled{xgrammar::NullObj()};
    first_warning.clear();
    run_within({}, "compiling it", [&] {
      const xgrammar::Grammar grammar = read(guidance);
      if (!first_warning.empty()) fail("it could not be enforced in full: {}", first_warning);
      compiled = compiler.CompileGrammar(grammar);
    });
    return compiled;
  }

  xgrammar::CompiledGrammar compile(const Guidance& guidance) {
    Key key{guidance.type, guidance.data};
    std::unique_lock lock(mutex);
    const auto known =
        std::ranges::find(latest, key, [](auto& entry) -> Key& { return entry.first; });
    if (known != latest.end()) {
      latest.splice(latest.begin(), latest, known);
      return known->second;
    }
    lock.unlock();
    const xgrammar::CompiledGrammar compiled = compile_anew(guidance);
    lock.lock();
    latest.emplace_front(std::move(key), compiled);
    if (latest.size() > kRememberedGrammars) latest.pop_back();
    return compiled;
  }

  std::shared_ptr<const Tokenizer> tokenizer;
  std::vector<int32_t> eos_ids;
  xgrammar::TokenizerInfo vocabulary;
  xgrammar::GrammarCompiler compiler;
  std::mutex mutex;
  std::list<std::pair<Key, xgrammar::CompiledGrammar>> latest;
};

GrammarCompiler::GrammarCompiler(std::shared_ptr<const Tokenizer> tokenizer, size_t vocab_size,
                                 std::span<const int32_t> eos_ids) {
  std::vector<int32_t> ends(eos_ids.begin(), eos_ids.end());
  std::erase_if(ends, [=](int32_t id) { return static_cast<size_t>(id) >= vocab_size; });
  if (ends.empty()) fail("guidance needs an EOS token to end a text with, and the model has none");
  backend_ = std::make_unique<Backend>(std::move(tokenizer), vocab_size, std::move(ends));
}

GrammarCompiler::~GrammarCompiler() = default;

Guide GrammarCompiler::make_guide(const Guidance& guidance) const {
  const auto& [type, data, span] = guidance;
  if (type != "json_schema" && type != "regex" && type != "lark_grammar") {
    fail("the guidance type is \"{}\", and should be json_schema, regex or lark_grammar", type);
  }
  if (data.empty()) fail("the {} guidance is empty", type);
  if (data.size() > kMaxGrammarBytes) {
    fail("the {} guidance has {} bytes, and the limit is {}", type, data.size(), kMaxGrammarBytes);
  }
  for (const auto& token : {span.opening_token, span.closing_token, span.preamble_token}) {
    if (token && (*token < 0 || *token >= backend_->vocabulary.GetVocabSize())) {
      fail("the guidance's token {} is outside the vocabulary", *token);
    }
  }
  try {
    return {backend_->compile(guidance), span, backend_->eos_ids};
  } catch (const std::runtime_error& error) {
    fail("the {} guidance is refused: {}", type, error.what());
  }
}

}  // namespace tokenmill
