#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace tokenmill {

struct ChatRequest {
  std::string_view template_text;   // Or the name of one of the model's. Empty: its default.
  std::string_view messages_json;   // A JSON array.
  std::string_view tools_json;      // A JSON array, or empty for `tools` to be none.
  std::string_view variables_json;  // A JSON object of further variables, or empty.
  bool add_generation_prompt = true;
};

// Turns a conversation into a prompt, as transformers does. One instance serves many threads.
class ChatTemplate {
 public:
  // A model whose template is missing or unusable can still complete text, so only `render` fails.
  explicit ChatTemplate(const std::filesystem::path& tokenizer_folder);

  std::string render(const ChatRequest& request) const;

 private:
  struct Loaded;
  std::shared_ptr<const Loaded> loaded_;
};

}  // namespace tokenmill
