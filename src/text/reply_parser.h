#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/jinja/value.h"

namespace tokenmill {

// The part with the name, whether or not it is wrapped as {"type": "function", "function": ...}.
jinja::Value function_of(const jinja::Value& tool_or_call);

struct ReplyPiece {
  enum Kind { kText, kReasoning, kToolCall };

  Kind kind;
  std::string text;  // for a call, its arguments as a JSON object
  std::string tool_name = {};
  // Not set by the parser.
  std::string call_id = {};
  std::string logprobs = {};  // as JSON

  bool operator==(const ReplyPiece&) const = default;
};

struct Markers {
  std::string_view opening;
  std::string_view closing;
};

inline constexpr Markers kReasoningMarkers[] = {{"<think>", "</think>"}, {"[THINK]", "[/THINK]"}};

// Those of the reasoning block that is open at the end of a prompt, or null.
const Markers* open_reasoning(std::string_view prompt);

// Splits a reply into text, reasoning and tool calls as it arrives, in the conventions of
// Qwen and Hermes, Llama 3, Phi-4 and Mistral. How the input is cut up changes only how text and
// reasoning are. Markers and the whitespace next to them are dropped; a malformed call stays text.
class ReplyParser {
 public:
  // Takes everything for text.
  ReplyParser() = default;
  // `prompt` may end in an open reasoning block. Without `tool_names`, nothing is a call.
  ReplyParser(std::string_view prompt, std::vector<std::string> tool_names);

  // What it may yet look for. Those that are special tokens must not be skipped in decoding.
  std::vector<std::string_view> markers() const;

  bool is_reasoning() const { return state_ == State::kReasoning; }

  // `text` is whole characters.
  void feed(std::string_view text);
  // The reply has ended, so nothing is held back any longer.
  void finish();
  std::optional<ReplyPiece> take_piece();

 private:
  enum class State {
    kStart,      // only whitespace so far
    kReasoning,  // until `closing_`
    kAnswer,     // the start of it, or after a call: where a call needs no marker
    kText,
    kCallHead,  // after a marker, before the JSON
    kCallBody,
  };

  // Each of these reads a little, and gives false if it has to wait for more.
  bool advance();
  bool read_start();
  bool read_reasoning();
  bool read_answer();
  bool read_text();
  bool read_call_head();
  bool read_call_body();

  enum class Match { kNo, kNotYet, kYes };
  Match skip(std::string_view marker);
  Match open_call();
  void close_call();
  void give_up_call();
  void keep_character();
  void drop_held(ReplyPiece::Kind kept_as);
  void release(ReplyPiece::Kind kind);

  std::vector<std::string> tool_names_;
  State state_ = State::kText;
  bool finished_ = false;
  std::deque<ReplyPiece> pieces_;

  // The buffer is dealt with up to `released_`, and then goes into the next piece up to `kept_`.
  // From there to `next_` it has been read, and is held because it may yet be dropped.
  std::string buffer_;
  size_t released_ = 0;
  size_t kept_ = 0;
  size_t next_ = 0;
  bool after_marker_ = false;  // so whitespace is dropped
  std::string_view closing_;

  struct Call {
    std::string_view marker = {};
    std::string head = {};  // between the marker and the JSON
    size_t json_size = 0;
    int depth = 0;
    bool in_string = false;
    bool escaped = false;
  };
  Call call_;
};

}  // namespace tokenmill
