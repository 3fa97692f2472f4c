#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "tasks/chat_options.h"
#include "text/chat_template.h"
#include "text/jinja/value.h"
#include "text/reply_parser.h"

namespace tokenmill {

// A conversation's messages. Copies share them. A turn runs from a user's message to the next, and
// the system messages at the start belong to none.
class History {
 public:
  History() = default;
  static History from_json(std::string_view json);
  std::string to_json() const;

  size_t size() const { return messages_.size(); }
  size_t turn_count() const;
  History without_oldest_turns(size_t count) const;
  bool has_call(std::string_view id) const;

  void add_user_message(std::string_view text);
  void add_reply(std::span<const ReplyPiece> pieces);
  // The results of the latest reply's calls stay in the order of those calls.
  void add_tool_result(std::string_view call_id, std::string_view result);

  // What the model is to continue. Fails if the template leaves out the tools, or their results.
  std::string prompt(const ChatTemplate& chat_template, const ChatOptions& options) const;

 private:
  jinja::List messages_;
};

}  // namespace tokenmill
