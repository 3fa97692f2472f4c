// A template and its variables, and the files and the request of a chat template.
#include "fuzz/harness.h"
#include "text/chat_template.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/template.h"

namespace tokenmill::fuzz {
namespace {

void render_template(const Parts& parts) {
  // Small, so that work which escapes them stands out.
  constexpr jinja::Limits kLimits{.steps = 20'000, .text_bytes = 1 << 16, .memory_bytes = 1 << 20};
  const jinja::Template parsed(part(parts, "template"), "the template");
  const jinja::Value variables =
      jinja::read_json_as(jinja::Type::kDict, part(parts, "variables.json"), "the variables");
  const std::string text = parsed.render(variables.as_dict(), kLimits);
  expect(text.size() <= kLimits.text_bytes, "the text is within its limit");
  expect(is_utf8(text) || !is_utf8(part(parts, "template")), "UTF-8 renders as UTF-8");
}

// The folder's templates are parsed but not rendered, since they would have the full limits.
void render_chat(const Parts& parts) {
  const ChatTemplate chat(folder_of(parts));
  const std::string prompt = chat.render({"{{ messages | tojson }}{{ tools }}{{ bos_token }}",
                                          part(parts, "messages.json"), part(parts, "tools.json"),
                                          part(parts, "variables.json")});
  expect(is_utf8(prompt), "a prompt is UTF-8");
}

}  // namespace

void run(const Parts& parts) {
  parts.contains("template") ? render_template(parts) : render_chat(parts);
}

}  // namespace tokenmill::fuzz
