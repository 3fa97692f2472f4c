#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "decode/stop_matcher.h"
#include "tasks/chat_options.h"
#include "text/reply_parser.h"
#include "text/stream_decoder.h"

namespace tokenmill {

// Turns a reply's tokens into its pieces, and ends it at a stop string or after a lone call.
class ReplyStream {
 public:
  // `token_before` decides whether a SentencePiece space at the start is kept.
  ReplyStream(std::shared_ptr<const Tokenizer> tokenizer, const ChatOptions& options,
              std::string_view prompt, int32_t token_before);

  // `logits` are those that it was picked from, if the options ask for logprobs.
  void add(int32_t token, std::span<const float> logits);
  // No more will come, so nothing is held back any longer.
  void finish();
  std::optional<ReplyPiece> take_piece();

  bool met_stop_string() const { return met_stop_string_; }
  bool has_ended() const { return met_stop_string_ || made_last_call_; }
  size_t reasoning_tokens() const { return reasoning_tokens_; }

 private:
  struct Scored {
    size_t text_size;
    std::string json;
  };

  void take_parsed();
  void release_text(size_t held_back);
  void release(ReplyPiece piece, size_t held_back);

  std::shared_ptr<const Tokenizer> tokenizer_;
  StreamDecoder decoder_;
  ReplyParser parser_;
  std::vector<int32_t> marker_ids_;
  StopMatcher stops_;
  std::optional<int32_t> alternatives_;
  bool takes_one_call_;

  std::string held_text_;      // that may be the start of a stop string
  std::deque<Scored> unsent_;  // tokens that are in no piece yet
  std::deque<ReplyPiece> pieces_;
  bool met_stop_string_ = false;
  bool made_last_call_ = false;
  size_t reasoning_tokens_ = 0;
};

}  // namespace tokenmill
