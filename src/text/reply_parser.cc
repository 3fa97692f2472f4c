#include "text/reply_parser.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/printing.h"

namespace tokenmill {
namespace {

using jinja::field;
using jinja::Type;
using jinja::Value;

// Later Mistral models write [TOOL_CALLS]name[CALL_ID]id[ARGS]{...}, with or without the id.
constexpr std::string_view kMistralMarker = "[TOOL_CALLS]";
constexpr std::string_view kCallId = "[CALL_ID]";
constexpr std::string_view kArguments = "[ARGS]";

// JSON follows each: one call or a list of them. A closing marker may be left out.
constexpr Markers kCallMarkers[] = {
    {"<tool_call>", "</tool_call>"},      // Qwen and Hermes
    {"<|tool_call|>", "<|/tool_call|>"},  // Phi-4
    {"functools", ""},                    // Phi-4 too
    {"<|python_tag|>", ";"},              // Llama 3, which also writes calls with no marker
    {kMistralMarker, ""},
};

constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::string_view kJsonOutsideStrings = " \t\r\n{}[]:,\"0123456789+-.Etruefalsn";
// Well within what a history that holds the call may have.
constexpr int kMaxCallDepth = 64;

bool is_space(char c) { return kSpaces.find(c) != std::string_view::npos; }

bool is_in_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '-' || c == '.';
}

ReplyPiece make_call(std::string name, Value arguments) {
  if (name.empty()) fail("a call needs a name");
  if (arguments.is(Type::kUndefined)) arguments = Value::dict({});
  if (arguments.is(Type::kString)) arguments = jinja::read_json(arguments.as_string(), name);
  if (!arguments.is(Type::kDict)) arguments.fail_expecting("arguments");
  return {ReplyPiece::kToolCall, jinja::to_json(arguments, {}), std::move(name)};
}

ReplyPiece read_call(const Value& call) {
  Value arguments = field(call, "arguments");
  if (arguments.is(Type::kUndefined)) arguments = field(call, "parameters");
  // Anything else beside the name may be arguments, and those must not be lost.
  if (arguments.is(Type::kUndefined) && call.as_dict().size() > 1) fail("a call needs arguments");
  return make_call(field(call, "name").as_string(), arguments);
}

// None if any is malformed.
std::vector<ReplyPiece> read_calls(std::string_view head, std::string_view json) {
  try {
    const Value value = jinja::read_json(json, "the call");
    if (!head.empty()) return {make_call(std::string(head.substr(0, head.find('['))), value)};
    std::vector<ReplyPiece> calls;
    for (const Value& call : value.is(Type::kList) ? value.as_list() : jinja::List{value}) {
      calls.push_back(read_call(function_of(call)));
    }
    return calls;
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

Value function_of(const Value& tool_or_call) {
  const Value inner = field(tool_or_call, "function");
  return inner.is(Type::kDict) ? inner : tool_or_call;
}

const Markers* open_reasoning(std::string_view prompt) {
  prompt = prompt.substr(0, prompt.find_last_not_of(kSpaces) + 1);
  for (const Markers& markers : kReasoningMarkers) {
    if (prompt.ends_with(markers.opening)) return &markers;
  }
  return nullptr;
}

ReplyParser::ReplyParser(std::string_view prompt, std::vector<std::string> tool_names)
    : tool_names_(std::move(tool_names)), state_(State::kStart) {
  if (const Markers* markers = open_reasoning(prompt)) {
    state_ = State::kReasoning;
    closing_ = markers->closing;
    after_marker_ = true;
  }
}

std::vector<std::string_view> ReplyParser::markers() const {
  std::vector<std::string_view> all;
  if (state_ == State::kStart || state_ == State::kReasoning) {
    for (const auto& [opening, closing] : kReasoningMarkers) {
      all.insert(all.end(), {opening, closing});
    }
  }
  if (tool_names_.empty()) return all;
  for (const auto& [opening, closing] : kCallMarkers) all.insert(all.end(), {opening, closing});
  all.insert(all.end(), {kCallId, kArguments});
  std::erase(all, "");
  return all;
}

void ReplyParser::feed(std::string_view text) {
  buffer_ += text;
  while (next_ < buffer_.size() && advance()) {
  }
  if (finished_) kept_ = next_;
  release(state_ == State::kReasoning ? ReplyPiece::kReasoning : ReplyPiece::kText);
  buffer_.erase(0, released_);
  next_ -= released_;
  kept_ = released_ = 0;
}

void ReplyParser::finish() {
  finished_ = true;
  feed("");
}

std::optional<ReplyPiece> ReplyParser::take_piece() {
  if (pieces_.empty()) return std::nullopt;
  ReplyPiece piece = std::move(pieces_.front());
  pieces_.pop_front();
  return piece;
}

bool ReplyParser::advance() {
  if (after_marker_ && is_space(buffer_[next_])) {
    released_ = kept_ = ++next_;
    return true;
  }
  after_marker_ = false;
  switch (state_) {
    case State::kStart:
      return read_start();
    case State::kReasoning:
      return read_reasoning();
    case State::kAnswer:
      return read_answer();
    case State::kText:
      return read_text();
    case State::kCallHead:
      return read_call_head();
    default:
      return read_call_body();
  }
}

bool ReplyParser::read_start() {
  if (is_space(buffer_[next_])) {
    ++next_;
    return true;
  }
  for (const auto& [opening, closing] : kReasoningMarkers) {
    const Match match = skip(opening);
    if (match == Match::kNo) continue;
    if (match == Match::kNotYet) return false;
    drop_held(ReplyPiece::kText);
    state_ = State::kReasoning;
    closing_ = closing;
    return true;
  }
  state_ = State::kAnswer;
  return true;
}

bool ReplyParser::read_reasoning() {
  const Match match = skip(closing_);
  if (match == Match::kNo) keep_character();
  if (match == Match::kYes) {
    drop_held(ReplyPiece::kReasoning);
    state_ = State::kAnswer;
    closing_ = {};
  }
  return match != Match::kNotYet;
}

bool ReplyParser::read_answer() {
  if (const Match match = skip(closing_); match != Match::kNo) {
    if (match == Match::kYes) drop_held(ReplyPiece::kText);
    return match == Match::kYes;
  }
  if (const Match match = open_call(); match != Match::kNo) return match == Match::kYes;
  const bool may_be_call = !tool_names_.empty() && (buffer_[next_] == '{' || buffer_[next_] == '[');
  state_ = may_be_call ? State::kCallBody : State::kText;
  call_ = {};
  closing_ = ";";
  return true;
}

bool ReplyParser::read_text() {
  const Match match = open_call();
  if (match == Match::kNo) keep_character();
  return match != Match::kNotYet;
}

bool ReplyParser::read_call_head() {
  const char c = buffer_[next_];
  std::string& head = call_.head;
  const bool ready = head.empty() || head.ends_with(kArguments);
  if (!ready) {
    for (const std::string_view marker : {kCallId, kArguments}) {
      const Match match = skip(marker);
      if (match == Match::kYes) head += marker;
      if (match != Match::kNo) return match == Match::kYes;
    }
  }
  if (ready && is_space(c)) {
    ++next_;
  } else if (ready && (c == '{' || c == '[')) {
    state_ = State::kCallBody;
  } else if (call_.marker == kMistralMarker && is_in_name(c) && !head.ends_with(kArguments)) {
    head += buffer_[next_++];
  } else {
    give_up_call();
  }
  return true;
}

// Finds where the JSON ends. It gives up at the first character that JSON cannot have, so that
// prose is not held back, and a broken call does not swallow the next.
bool ReplyParser::read_call_body() {
  const char c = buffer_[next_];
  const bool possible = call_.in_string ? static_cast<unsigned char>(c) >= ' '
                                        : kJsonOutsideStrings.find(c) != std::string_view::npos;
  if (!possible || call_.depth > kMaxCallDepth) {
    give_up_call();
    return true;
  }
  ++next_;
  ++call_.json_size;
  if (std::exchange(call_.escaped, false)) return true;
  if (c == '"') {
    call_.in_string = !call_.in_string;
  } else if (call_.in_string) {
    call_.escaped = c == '\\';
  } else if (c == '{' || c == '[') {
    ++call_.depth;
  } else if ((c == '}' || c == ']') && --call_.depth == 0) {
    close_call();
  }
  return true;
}

ReplyParser::Match ReplyParser::skip(std::string_view marker) {
  const std::string_view rest = std::string_view(buffer_).substr(next_);
  if (marker.empty() || rest[0] != marker[0]) return Match::kNo;
  if (!rest.starts_with(marker)) {
    return !finished_ && marker.starts_with(rest) ? Match::kNotYet : Match::kNo;
  }
  next_ += marker.size();
  return Match::kYes;
}

ReplyParser::Match ReplyParser::open_call() {
  if (tool_names_.empty()) return Match::kNo;
  for (const auto& [opening, closing] : kCallMarkers) {
    const Match match = skip(opening);
    if (match == Match::kYes) {
      state_ = State::kCallHead;
      call_ = {.marker = opening};
      closing_ = closing;
    }
    if (match != Match::kNo) return match;
  }
  return Match::kNo;
}

void ReplyParser::close_call() {
  const std::vector<ReplyPiece> calls = read_calls(
      call_.head, std::string_view(buffer_).substr(next_ - call_.json_size, call_.json_size));
  // An answer may be JSON too. Without a marker that prose never has, only the name tells.
  const bool certain = call_.marker.starts_with('<') || call_.marker.starts_with('[');
  const auto is_call = [&](const ReplyPiece& call) {
    return certain || std::ranges::count(tool_names_, call.tool_name) > 0;
  };
  if (calls.empty() || !std::ranges::all_of(calls, is_call)) return give_up_call();
  drop_held(ReplyPiece::kText);
  pieces_.insert(pieces_.end(), calls.begin(), calls.end());
  state_ = State::kAnswer;
}

void ReplyParser::give_up_call() {
  kept_ = next_;
  state_ = State::kText;
}

// Whitespace is held where a marker may follow.
void ReplyParser::keep_character() {
  const bool space = is_space(buffer_[next_++]);
  if (!space || (state_ == State::kText && tool_names_.empty())) kept_ = next_;
}

void ReplyParser::drop_held(ReplyPiece::Kind kept_as) {
  release(kept_as);
  released_ = kept_ = next_;
  after_marker_ = true;
}

void ReplyParser::release(ReplyPiece::Kind kind) {
  if (kept_ > released_) pieces_.push_back({kind, buffer_.substr(released_, kept_ - released_)});
  released_ = kept_;
}

}  // namespace tokenmill
