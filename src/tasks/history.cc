#include "tasks/history.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "tasks/messages.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/printing.h"

namespace tokenmill {
namespace {

using namespace messages;
using jinja::field;
using jinja::Type;

// Where each turn starts.
std::vector<size_t> turn_starts(const List& messages) {
  std::vector<size_t> starts;
  for (size_t i = 0; i < messages.size(); ++i) {
    if (starts.empty() ? !has(messages[i], "role", "system") : has(messages[i], "role", "user")) {
      starts.push_back(i);
    }
  }
  return starts;
}

Value naming(const Value& part, const ChatImage& image) {
  return with(part, {{"type", Value::string("image")}, {"id", Value::string(image.id)}});
}

size_t count_images(std::span<const Value> messages) {
  size_t count = 0;
  for (const Value& message : messages) count += std::ranges::count_if(parts_of(message), is_image);
  return count;
}

}  // namespace

History History::from_json(std::string_view json) {
  History history;
  history.messages_ = jinja::read_json_as(Type::kList, json, "the history").as_list();
  for (size_t i = 0; i < history.size(); ++i) {
    const Value calls = field(history.messages_[i], "tool_calls");
    if (!field(history.messages_[i], "role").is(Type::kString)) {
      fail("message {} of the history should be an object with a \"role\" that is text", i);
    }
    if (!calls.is(Type::kUndefined) && !calls.is(Type::kList)) {
      fail("\"tool_calls\" in message {} of the history should be an array, but is {}", i,
           calls.description());
    }
  }
  return history;
}

void History::bind_images(std::span<const ImagePtr> given, const History& earlier) {
  std::map<std::string, ImagePtr> known;
  std::set<std::string> unused;
  for (const ImagePtr& image : earlier.images_) known[image->id] = image;
  for (const ImagePtr& image : given) known[*unused.insert(image->id).first] = image;
  size_t taken = 0;
  const auto image_of = [&](const Value& part, size_t index) {
    const Value id = field(part, "id");
    if (id.is(Type::kUndefined) && taken < given.size()) return given[taken++];
    if (id.is(Type::kUndefined)) {
      fail(
          "message {} of the history has an image with no \"id\", and no image is left for it of "
          "the {} given",
          index, given.size());
    }
    const auto found = known.find(jinja::to_text(id));
    if (found != known.end()) return found->second;
    fail(
        "message {} of the history has the image \"{}\", which the chat does not hold: give it "
        "with the history",
        index, jinja::to_text(id));
  };
  for (size_t index = 0; index < size(); ++index) {
    List parts = parts_of(messages_[index]);
    for (Value& part : parts) {
      // A template would skip it, or write a tag that has no image.
      if (has(part, "type", "image_url")) {
        fail(
            "message {} of the history has an \"image_url\", and the library fetches nothing: "
            "put {{\"type\": \"image\"}} there, and give the image with the history",
            index);
      }
      if (!is_image(part)) continue;
      part = naming(part, *images_.emplace_back(image_of(part, index)));
      unused.erase(images_.back()->id);
    }
    if (!parts.empty())
      messages_[index] = with(messages_[index], {{"content", Value::list(parts)}});
  }
  if (!unused.empty()) {
    fail(
        "the history has no place for {} of the {} images given: each needs a part {{\"type\": "
        "\"image\"}}",
        unused.size(), given.size());
  }
}

std::string History::to_json() const { return json_of(messages_); }

size_t History::turn_count() const { return turn_starts(messages_).size(); }

History History::without_oldest_turns(size_t count) const {
  const std::vector<size_t> starts = turn_starts(messages_);
  History rest = *this;
  const auto image_at = [&](size_t message) {
    return rest.images_.begin() + count_images(std::span(messages_).first(message));
  };
  rest.images_.erase(image_at(starts.at(0)), image_at(starts.at(count)));
  const auto first = rest.messages_.begin();
  rest.messages_.erase(first + starts.at(0), first + starts.at(count));
  return rest;
}

std::set<std::string> History::call_ids() const {
  std::set<std::string> ids;
  for (const Value& message : messages_) {
    for (const Value& call : calls_in(message)) {
      const Value* id = call.is(Type::kDict) ? call.as_dict().find("id") : nullptr;
      if (id != nullptr && id->is(Type::kString)) ids.emplace(id->as_string());
    }
  }
  return ids;
}

void History::add_user_message(std::string_view text, std::span<const ImagePtr> images) {
  Value message = message_from("user", text);
  if (!images.empty()) {
    List parts;
    for (const ImagePtr& image : images) parts.push_back(naming({}, *image));
    if (!text.empty()) parts.push_back(text_part(Value::string(text)));
    message = with(message, {{"content", Value::list(std::move(parts))}});
  }
  messages_.push_back(std::move(message));
  images_.insert(images_.end(), images.begin(), images.end());
}

void History::add_reply(std::span<const ReplyPiece> pieces) {
  std::string content;
  std::string reasoning;
  List calls;
  for (const ReplyPiece& piece : pieces) {
    if (piece.kind != ReplyPiece::kToolCall) {
      (piece.kind == ReplyPiece::kText ? content : reasoning) += piece.text;
      continue;
    }
    const Value function = with({}, {{"name", Value::string(piece.tool_name)},
                                     {"arguments", jinja::read_json(piece.text, "the call")}});
    calls.push_back(with({}, {{"id", Value::string(piece.call_id)},
                              {"type", Value::string("function")},
                              {"function", function}}));
  }
  Value message = message_from("assistant", content);
  if (!reasoning.empty())
    message = with(message, {{"reasoning_content", Value::string(reasoning)}});
  if (!calls.empty()) message = with(message, {{"tool_calls", Value::list(std::move(calls))}});
  messages_.push_back(message);
}

void History::add_tool_result(std::string_view call_id, std::string_view result) {
  size_t place = size();
  while (place > 0 && has(messages_[place - 1], "role", "tool")) --place;
  for (const Value& call : place > 0 ? calls_in(messages_[place - 1]) : List()) {
    const std::string id = jinja::to_text(field(call, "id"));
    if (place < size() && has(messages_[place], "tool_call_id", id)) {
      ++place;
    } else if (id == call_id) {
      const Value name = Value::string(jinja::to_text(field(function_of(call), "name")));
      messages_.insert(messages_.begin() + place,
                       with(message_from("tool", result),
                            {{"tool_call_id", Value::string(id)}, {"name", name}}));
      return;
    }
  }
  fail("no call with the id \"{}\" awaits a result", call_id);
}

}  // namespace tokenmill
