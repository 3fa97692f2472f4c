#include <atomic>
#include <chrono>
#include <optional>
#include <stdexcept>
#include <vector>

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

// A message that gets no reply leaves the conversation as it was. False on an error.
bool take_turn(Responder& responder, std::vector<Message>& messages, const std::string& text) {
  responder.resume();
  messages.push_back({.role = "user", .content = text});
  try {
    check_text(text, "the message");
    const std::string reply = responder.answer(messages);
    if (reply.empty() && responder.is_interrupted()) {
      messages.pop_back();
    } else {
      messages.push_back({.role = "assistant", .content = reply});
    }
    return true;
  } catch (const std::runtime_error& error) {
    messages.pop_back();
    print_error(error.what());
    if (!messages.empty()) print_note("The prompt is the whole conversation; /clear starts over.");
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

  std::vector<Message> messages;
  size_t failures = 0;
  while (true) {
    if (typed) wait_for_typed_line(responder);
    const std::optional<std::string> line = read_input_line();
    if (!line) break;
    if (trimmed(*line) == "/clear") {
      messages.clear();
    } else if (!trimmed(*line).empty() && !take_turn(responder, messages, *line)) {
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
