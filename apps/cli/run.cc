#include <chrono>
#include <span>

#include "base/error.h"
#include "base/os/terminal.h"
#include "base/stopwatch.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/responder.h"

namespace tokenmill::cli {
namespace {

// A parent process may leave a pipe open and never write to it. A pipe that has stayed silent for
// this long, and through the loading of the model, is taken for one of those.
constexpr std::chrono::milliseconds kPatience{1000};

void append(std::string& text, std::string_view separator, const std::string& more) {
  if (!text.empty() && !more.empty()) text += separator;
  text += more;
}

void append_input(std::string& text) {
  const std::string input = read_all_input();
  check_text(input, "standard input");
  append(text, "\n\n", input);
}

void append_input_unless_idle(std::string& text, const Stopwatch& since_start) {
  const auto left = kPatience - std::chrono::duration<double>(since_start.seconds());
  if (wait_for_input(std::chrono::ceil<std::chrono::milliseconds>(left))) {
    append_input(text);
  } else {
    print_note("Nothing came on standard input; to wait for it, end the arguments with \"-\"");
  }
}

}  // namespace

void run(const ModelOptions& model, const ReplyOptions& reply, std::span<const std::string> words,
         const std::vector<std::string>& image_files) {
  const Stopwatch stopwatch;
  const bool has_dash = !words.empty() && words.back() == "-";
  std::string text;
  for (const std::string& word : words.first(words.size() - has_dash)) {
    append(text, " ", word);
  }
  check_text(text, "the prompt");
  const bool piped = !input_is_terminal();
  const bool needs_input = has_dash || (piped && words.empty());
  if (needs_input) append_input(text);
  if (text.empty()) fail("the prompt is empty: give it as an argument, or pipe it in");
  const auto images = load_images(image_files);

  Responder responder(model, reply);
  if (piped && !needs_input) append_input_unless_idle(text, stopwatch);
  responder.answer(text, images.get());
}

}  // namespace tokenmill::cli
