#include <atomic>
#include <chrono>
#include <optional>
#include <stdexcept>

#include "base/error.h"
#include "base/os/terminal.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/responder.h"

namespace tokenmill::cli {
namespace {

constexpr std::string_view kHelp = "Ctrl-C stops a reply, /clear starts over, and Ctrl-D leaves.";
constexpr std::chrono::milliseconds kInterruptCheck{200};

// A signal handler takes no argument of ours.
std::atomic<Responder*> interruptible = nullptr;

// Ctrl-C makes the terminal drop the line being typed, so it gets a fresh prompt.
void wait_for_typed_line(Responder& responder) {
  responder.resume();
  print_status("> ");
  while (!wait_for_input(kInterruptCheck)) {
    if (!responder.is_interrupted()) continue;
    responder.resume();
    print_status(formatted("\n{}\n> ", kHelp));
  }
}

// False on an error, which leaves the conversation as it was.
bool take_turn(Responder& responder, const std::string& text) {
  responder.resume();
  try {
    check_text(text, "the message");
    responder.answer(text);
    return true;
  } catch (const std::runtime_error& error) {
    print_error(error.what());
    return false;
  }
}

}  // namespace

void chat(const ModelOptions& model, const ReplyOptions& reply) {
  Responder responder(model, reply);
  interruptible = &responder;
  const InterruptHandler handler([](int /*signal*/) { interruptible.load()->interrupt(); });
  const bool typed = input_is_terminal();
  if (typed) print_note(kHelp);

  size_t failures = 0;
  while (true) {
    if (typed) wait_for_typed_line(responder);
    const std::optional<std::string> line = read_input_line();
    if (!line) break;
    if (trimmed(*line) == "/clear") {
      responder.start_over();
    } else if (!trimmed(*line).empty() && !take_turn(responder, *line)) {
      ++failures;
    }
  }
  // A person has seen each error, but a script sees only the exit status.
  if (typed) {
    print_note("");
  } else if (failures > 0) {
    fail("{} of the messages got no reply", failures);
  }
}

}  // namespace tokenmill::cli
