#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/chat_images.h"
#include "text/jinja/value.h"
#include "text/reply_parser.h"

namespace tokenmill {

// A conversation's messages. Copies share them. A turn runs from a user's message to the next, and
// the system messages at the start belong to none.
class History {
 public:
  History() = default;
  static History from_json(std::string_view json);
  // Completes one from JSON. An image with an id is among `given` or in `earlier`, and one without
  // is the next of `given`.
  void bind_images(std::span<const ImagePtr> given, const History& earlier);
  std::string to_json() const;

  const jinja::List& messages() const { return messages_; }
  // One for each part that is an image.
  std::span<const ImagePtr> images() const { return images_; }

  size_t size() const { return messages_.size(); }
  size_t turn_count() const;
  History without_oldest_turns(size_t count) const;
  std::set<std::string> call_ids() const;

  void add_user_message(std::string_view text, std::span<const ImagePtr> images);
  void add_reply(std::span<const ReplyPiece> pieces);
  // The results of the latest reply's calls stay in the order of those calls.
  void add_tool_result(std::string_view call_id, std::string_view result);

 private:
  jinja::List messages_;
  std::vector<ImagePtr> images_;
};

}  // namespace tokenmill
