#include "tasks/reply_stream.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/format.h"
#include "decode/candidates.h"
#include "decode/softmax.h"
#include "text/jinja/printing.h"

namespace tokenmill {
namespace {

// OpenAI's figure for a token that is out of the question. JSON has no infinity.
constexpr double kLeastLogprob = -9999;

std::string fields_of(const Tokenizer& tokenizer, int32_t id, double logprob) {
  std::string bytes;
  for (const unsigned char byte : tokenizer.token_bytes(id)) {
    bytes += formatted("{}{}", bytes.empty() ? "" : ", ", static_cast<int>(byte));
  }
  const auto text = jinja::Value::string(tokenizer.decode({&id, 1}, false));
  return formatted(R"("id": {}, "token": {}, "bytes": [{}], "logprob": {})", id,
                   jinja::to_json(text, {}), bytes,
                   static_cast<float>(logprob > kLeastLogprob ? logprob : kLeastLogprob));
}

std::string describe(const Tokenizer& tokenizer, int32_t token, std::span<const float> logits,
                     size_t alternatives) {
  std::vector<Candidate> best;
  find_best(logits, std::max<size_t>(alternatives, 1), best);
  const float top = best.empty() ? 0 : best[0].score;
  const double log_total = top + std::log(total_weight(logits, top));
  best.resize(std::min(best.size(), alternatives));
  std::string others;
  for (const auto& [id, logit] : best) {
    others += formatted("{}{{{}}}", others.empty() ? "" : ", ",
                        fields_of(tokenizer, id, logit - log_total));
  }
  return formatted(R"({{{}, "top_logprobs": [{}]}})",
                   fields_of(tokenizer, token, logits[token] - log_total), others);
}

}  // namespace

ReplyStream::ReplyStream(std::shared_ptr<const Tokenizer> tokenizer, const ChatOptions& options,
                         std::string_view prompt, int32_t token_before)
    : tokenizer_(std::move(tokenizer)),
      decoder_(tokenizer_),
      parser_(options.raw ? ReplyParser() : ReplyParser(prompt, options.tool_names)),
      stops_(options.stop),
      alternatives_(options.logprobs),
      takes_one_call_(!options.parallel_tool_calls) {
  for (const std::string_view marker : parser_.markers()) {
    if (const auto id = tokenizer_->token_id(marker)) marker_ids_.push_back(*id);
  }
  decoder_.decode(token_before, true);
}

void ReplyStream::add(int32_t token, std::span<const float> logits) {
  std::string text = decoder_.decode(token, std::ranges::count(marker_ids_, token) == 0);
  std::erase(text, '\0');  // it would end the piece early in C
  if (alternatives_) {
    unsent_.push_back({text.size(), describe(*tokenizer_, token, logits, *alternatives_)});
  }
  const bool was_reasoning = parser_.is_reasoning();
  parser_.feed(text);
  reasoning_tokens_ += was_reasoning || parser_.is_reasoning();
  take_parsed();
}

void ReplyStream::finish() {
  parser_.finish();
  take_parsed();
  release_text(0);
}

std::optional<ReplyPiece> ReplyStream::take_piece() {
  if (pieces_.empty()) return std::nullopt;
  ReplyPiece piece = std::move(pieces_.front());
  pieces_.pop_front();
  return piece;
}

void ReplyStream::take_parsed() {
  while (std::optional<ReplyPiece> piece = has_ended() ? std::nullopt : parser_.take_piece()) {
    if (piece->kind != ReplyPiece::kText) {
      release_text(0);
      stops_.restart();
      made_last_call_ = takes_one_call_ && piece->kind == ReplyPiece::kToolCall;
      release(std::move(*piece), 0);
      continue;
    }
    held_text_ += piece->text;
    const auto match = stops_.feed(piece->text);
    release_text(match ? match->tail : stops_.undecided());
    met_stop_string_ = match.has_value();
    if (match) held_text_.clear();
  }
}

void ReplyStream::release_text(size_t held_back) {
  const size_t size = held_text_.size() - held_back;
  if (size == 0) return;
  release({ReplyPiece::kText, held_text_.substr(0, size)}, held_back);
  held_text_.erase(0, size);
}

// The last tokens wait, as far as all of their text is held back.
void ReplyStream::release(ReplyPiece piece, size_t held_back) {
  if (alternatives_) {
    size_t count = unsent_.size();
    for (; count > 0 && held_back > 0 && unsent_[count - 1].text_size <= held_back; --count) {
      held_back -= unsent_[count - 1].text_size;
    }
    for (; count > 0; --count, unsent_.pop_front()) {
      piece.logprobs += (piece.logprobs.empty() ? "" : ", ") + unsent_.front().json;
    }
    piece.logprobs = '[' + piece.logprobs + ']';
  }
  pieces_.push_back(std::move(piece));
}

}  // namespace tokenmill
