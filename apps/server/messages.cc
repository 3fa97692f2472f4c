#include "server/messages.h"

#include <openssl/evp.h>

#include <map>
#include <memory>
#include <utility>

namespace tokenmill::server {
namespace {

// A decoded image may take a thousand times the bytes of its file.
constexpr size_t kMaxImages = 16;

std::string bytes_in(std::string_view url, const std::string& path) {
  constexpr std::string_view kMarker = ";base64,";
  const size_t marker = url.find(kMarker);
  if (!url.starts_with("data:") || marker == std::string_view::npos) {
    refuse(path, "should be a data URL in base64, since the server fetches nothing");
  }
  const std::string_view digits = url.substr(marker + kMarker.size());
  std::string bytes(digits.size(), '\0');
  auto* out = reinterpret_cast<unsigned char*>(bytes.data());
  const std::unique_ptr<EVP_ENCODE_CTX, void (*)(EVP_ENCODE_CTX*)> decoder(EVP_ENCODE_CTX_new(),
                                                                           EVP_ENCODE_CTX_free);
  int size = 0;
  int last = 0;
  EVP_DecodeInit(decoder.get());
  if (EVP_DecodeUpdate(decoder.get(), out, &size,
                       reinterpret_cast<const unsigned char*>(digits.data()),
                       static_cast<int>(digits.size())) < 0 ||
      EVP_DecodeFinal(decoder.get(), out + size, &last) < 0) {
    refuse(path, "is not valid base64");
  }
  bytes.resize(size + last);
  return bytes;
}

class MessageReader {
 public:
  Json read(Parameters message) {
    std::string role = message.required_text("role");
    if (role == "developer") role = "system";
    if (role != "system" && role != "user" && role != "assistant" && role != "tool") {
      refuse(message.path_of("role"), "should be system, developer, user, assistant or tool");
    }
    Json converted = {{"role", role}};
    const Json* content =
        role == "assistant" ? message.find("content") : &message.require("content");
    converted["content"] = content ? read_content(*content, message.path_of("content")) : "";
    if (role == "assistant") read_reply(message, converted);
    if (role == "tool") {
      const std::string id = message.required_text("tool_call_id");
      if (!tools_called_.contains(id))
        refuse(message.path_of("tool_call_id"), "is no earlier call's id");
      converted["tool_call_id"] = id;
      converted["name"] = tools_called_[id];
    }
    if (const auto name = message.text("name")) converted["name"] = *name;
    message.refuse_the_rest();
    return converted;
  }

  std::vector<std::string> image_files;

 private:
  // Parts without an image become one text, which every template takes.
  Json read_content(const Json& content, const std::string& path) {
    if (content.is_string()) return content;
    if (!content.is_array()) refuse(path, "should be text or an array of parts");
    const size_t images_before = image_files.size();
    Json parts = Json::array();
    std::string joined;
    for (const Json& given : content) {
      Parameters part(given, formatted("{}[{}]", path, parts.size()));
      const std::string type = part.required_text("type");
      if (type == "text") {
        const std::string text = part.required_text("text");
        joined += (parts.empty() ? "" : "\n") + text;
        parts.push_back({{"type", "text"}, {"text", text}});
      } else if (type == "image_url") {
        read_image(Parameters(part.require("image_url"), part.path_of("image_url")));
        parts.push_back({{"type", "image"}});
      } else {
        refuse(part.path_of("type"), "is \"{}\", and only text and image_url are supported", type);
      }
      part.refuse_the_rest();
    }
    return image_files.size() > images_before ? parts : Json(joined);
  }

  void read_image(Parameters image) {
    if (image_files.size() == kMaxImages) refuse("messages", "has more than {} images", kMaxImages);
    image_files.push_back(bytes_in(image.required_text("url"), image.path_of("url")));
    image.allow_only("detail", {"auto", "high"});
    image.refuse_the_rest();
  }

  void read_reply(Parameters& message, Json& converted) {
    if (const auto reasoning = message.text("reasoning_content")) {
      converted["reasoning_content"] = *reasoning;
    }
    // Clients send a reply back as they hold it, with what they added.
    message.find("annotations");
    message.find("parsed");
    const Json* calls = message.array("tool_calls");
    for (size_t index = 0; calls != nullptr && index < calls->size(); ++index) {
      Parameters call((*calls)[index], formatted("{}[{}]", message.path_of("tool_calls"), index));
      call.allow_only("type", {"function"});
      Parameters function(call.require("function"), call.path_of("function"));
      const std::string id = call.required_text("id");
      const std::string name = tools_called_[id] = function.required_text("name");
      const std::string text = function.required_text("arguments");
      const Json arguments =
          parse_request(text.empty() ? "{}" : text, function.path_of("arguments"));
      converted["tool_calls"].push_back({{"id", id},
                                         {"type", "function"},
                                         {"function", {{"name", name}, {"arguments", arguments}}}});
    }
  }

  std::map<std::string, std::string> tools_called_;  // by the call's id
};

}  // namespace

Messages read_messages(const Json& messages) {
  if (!messages.is_array() || messages.empty())
    refuse("messages", "should be an array of at least one");
  MessageReader reader;
  Json history = Json::array();
  for (const Json& message : messages) {
    history.push_back(reader.read(Parameters(message, formatted("messages[{}]", history.size()))));
  }
  return {text_of(history), std::move(reader.image_files)};
}

}  // namespace tokenmill::server
