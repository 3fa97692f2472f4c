#include "text/tokenizer/decoder.h"

#include <optional>
#include <utility>

#include "text/tokenizer/byte_level.h"
#include "text/tokenizer/choices.h"
#include "text/tokenizer/components.h"
#include "text/tokenizer/rewriting.h"

namespace tokenmill::tokenizer {
namespace {

using Context = Decoder::Context;

// WordPiece's "cleanup". It sees one token, with the space before it.
constexpr std::pair<std::string_view, std::string_view> kCleanups[] = {
    {" .", "."},   {" ?", "?"},     {" !", "!"},     {" ,", ","},
    {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},   {" do not", " don't"},
    {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
};

struct Plan {
  std::vector<Decoder::Step> steps;
  std::optional<utf8::Repair> repair;  // Set by the step that reads bytes.
  // Hugging Face has joined the tokens, so later steps must work on any pieces of the whole text.
  bool joined = false;
};

void require_tokens(const Plan& plan, std::string_view what) {
  if (plan.joined) fail("{} cannot be streamed after \"Fuse\" or \"ByteLevel\"", what);
}

void reads_bytes(Plan& plan, utf8::Repair repair) {
  if (plan.repair) fail("more than one decoder of bytes is not supported");
  plan.repair = repair;
}

// Moves all but an unfinished last character from `bytes` to `text`.
void take_characters(std::string& bytes, utf8::Repair repair, std::string& text) {
  bytes.erase(0, bytes.size() - utf8::append_repaired(bytes, text, repair).size());
}

void give_up_on(std::string& unfinished, utf8::Repair repair, std::string& text, size_t position) {
  if (repair == utf8::Repair::kByRun && !unfinished.empty()) unfinished.resize(1);
  for (; !unfinished.empty(); unfinished.pop_back()) text.insert(position, utf8::kReplacement);
}

void replace(std::string& piece, std::string_view from, std::string_view to) {
  if (from.empty() || piece.find(from) == std::string::npos) return;
  append_replaced(std::exchange(piece, {}), from, to, piece);
}

void clean_up(std::string& piece) {
  for (const auto& [from, to] : kCleanups) replace(piece, from, to);
}

// Hugging Face gives up on a whole run of bytes if any part is broken. A stream cannot wait for the
// run's end, so the sound characters in it stay.
void read_byte_fallback(const Field&, Plan& plan) {
  require_tokens(plan, "\"ByteFallback\"");
  reads_bytes(plan, utf8::Repair::kByByte);
  plan.steps.emplace_back([](std::string& piece, Context& context) {
    const std::optional<char> byte = ByteTokens::byte_of(piece);
    if (!byte) return give_up_on(context.unfinished, utf8::Repair::kByByte, piece, 0);
    context.unfinished += *byte;
    piece.clear();
    take_characters(context.unfinished, utf8::Repair::kByByte, piece);
  });
}

// Files repeat the pre-tokenizer's options here, where they mean nothing.
void read_byte_level(const Field&, Plan& plan) {
  require_tokens(plan, "\"ByteLevel\"");
  reads_bytes(plan, utf8::Repair::kByRun);
  plan.joined = true;
  plan.steps.emplace_back([](std::string& piece, Context& context) {
    byte_level::append_bytes(piece, context.unfinished);
    piece.clear();
    take_characters(context.unfinished, utf8::Repair::kByRun, piece);
  });
}

void read_ctc(const Field& field, Plan& plan) {
  require_tokens(plan, "\"CTC\"");
  plan.steps.emplace_back([pad = std::string(field["pad_token"].string()),
                           delimiter = std::string(field["word_delimiter_token"].string()),
                           cleanup = field["cleanup"].boolean(),
                           previous = std::string()](std::string& piece, Context&) mutable {
    if (std::exchange(previous, piece) == piece) piece.clear();
    replace(piece, pad, "");
    if (!cleanup) return;
    clean_up(piece);
    replace(piece, delimiter, " ");
  });
}

void read_fuse(const Field&, Plan& plan) { plan.joined = true; }

void read_metaspace(const Field& field, Plan& plan) {
  require_tokens(plan, "\"Metaspace\"");
  plan.steps.emplace_back([options = Metaspace(field)](std::string& piece, Context& context) {
    const bool strips = context.is_first && context.strips_first_space &&
                        options.prepend != Metaspace::Prepend::kNever;
    replace(piece, options.mark, strips ? "" : " ");
  });
}

void read_replace(const Field& field, Plan& plan) {
  const Replacer replacer(field);
  if (!replacer.replaces_one_character()) {
    require_tokens(plan, "\"Replace\" of more than a character");
  }
  plan.steps.emplace_back(
      [replacer](std::string& piece, Context&) { replacer(std::exchange(piece, {}), piece); });
}

// Returns how many it removed.
size_t strip_start(std::string& piece, std::string_view character, size_t limit) {
  size_t count = 0;
  for (std::string_view rest = piece; count < limit && rest.starts_with(character); ++count) {
    rest.remove_prefix(character.size());
  }
  piece.erase(0, count * character.size());
  return count;
}

void read_strip(const Field& field, Plan& plan) {
  const std::string content(field["content"].character());
  const size_t start = field["start"].count();
  const size_t stop = field["stop"].count();
  if (plan.joined && stop == 0) {
    plan.steps.emplace_back([content, left = start](std::string& piece, Context& context) mutable {
      if (content == " " && !context.strips_first_space) return;
      left -= strip_start(piece, content, left);
      if (!piece.empty()) left = 0;
    });
    return;
  }
  require_tokens(plan, "\"Strip\" with a \"stop\"");
  plan.steps.emplace_back([=](std::string& piece, Context&) {
    strip_start(piece, content, start);
    for (size_t i = 0; i < stop && piece.ends_with(content); ++i) {
      piece.resize(piece.size() - content.size());
    }
  });
}

// The suffix that ends a word becomes a space, but only once another token follows.
void read_suffix(const Field& field, Plan& plan) {
  require_tokens(plan, "\"BPEDecoder\"");
  plan.steps.emplace_back([suffix = std::string(field["suffix"].string()), owes_space = false](
                              std::string& piece, Context&) mutable {
    if (owes_space) piece.insert(0, " ");
    owes_space = piece.ends_with(suffix);
    if (owes_space) piece.resize(piece.size() - suffix.size());
    replace(piece, suffix, " ");
  });
}

void join_with_spaces(std::string& piece, Context& context) {
  if (!context.is_first) piece.insert(0, " ");
}

void read_word_piece(const Field& field, Plan& plan) {
  require_tokens(plan, "\"WordPiece\"");
  plan.steps.emplace_back(
      [prefix = std::string(field["prefix"].string()), cleanup = field["cleanup"].boolean()](
          std::string& piece, Context& context) {
        if (!context.is_first && piece.starts_with(prefix)) {
          piece.erase(0, prefix.size());
        } else {
          join_with_spaces(piece, context);
        }
        if (cleanup) clean_up(piece);
      });
}

constexpr Choice<StepReader<Plan>> kDecoders[] = {
    {"BPEDecoder", read_suffix},
    {"ByteFallback", read_byte_fallback},
    {"ByteLevel", read_byte_level},
    {"CTC", read_ctc},
    {"Fuse", read_fuse},
    {"Metaspace", read_metaspace},
    {"Replace", read_replace},
    {"Strip", read_strip},
    {"WordPiece", read_word_piece},
};

}  // namespace

Decoder::Decoder(const Field& field) {
  Plan plan = read_steps(kDecoders, "decoder", steps_of(field, "decoders"));
  steps_ = std::move(plan.steps);
  repair_ = plan.repair;
  if (field.is_null()) steps_.emplace_back(join_with_spaces);
}

void Decoder::append(std::string_view spelling, std::string& text) {
  Context before = context_;
  try {
    piece_ = spelling;
    for (const Step& step : steps_) {
      step(piece_, context_);
      check_growth(spelling.size(), piece_.size());
    }
    text += piece_;
  } catch (...) {
    context_ = std::move(before);
    throw;
  }
  context_.is_first = false;
}

void Decoder::finish(std::string& text) {
  if (repair_) give_up_on(context_.unfinished, *repair_, text, text.size());
}

std::string Decoder::bytes_of(std::string_view spelling) {
  std::string bytes;
  if (repair_ == utf8::Repair::kByRun) {
    byte_level::append_bytes(spelling, bytes);
  } else if (const std::optional<char> byte = ByteTokens::byte_of(spelling); byte && repair_) {
    bytes = *byte;
  } else {
    context_.is_first = false;
    append(spelling, bytes);
  }
  return bytes;
}

}  // namespace tokenmill::tokenizer
