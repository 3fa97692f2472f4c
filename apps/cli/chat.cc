#include <atomic>
#include <chrono>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <utility>

#include "base/error.h"
#include "base/os/terminal.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/responder.h"

namespace tokenmill::cli {
namespace {

constexpr std::string_view kHelp =
    "Ctrl-C stops a reply, /image FILE attaches one, /clear starts over, and Ctrl-D leaves.";
constexpr std::string_view kAttach = "/image ";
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

// A terminal puts quotes around the path of a file that is dropped on it.
std::string path_in(std::string_view typed) {
  const bool quoted =
      typed.size() > 2 && typed.back() == typed[0] && (typed[0] == '\'' || typed[0] == '"');
  return std::string(quoted ? typed.substr(1, typed.size() - 2) : typed);
}

// `attached` has the files for the next message. Returns whether the conversation has changed.
bool obey(const std::string& line, Responder& responder, std::vector<std::string>& attached) {
  const std::string_view command = trimmed(line);
  if (command == "/clear") {
    responder.start_over();
    attached.clear();
    return true;
  }
  if (command.empty()) return false;
  if (command == trimmed(kAttach)) fail("/image needs a file, as in \"/image photo.jpg\"");
  if (command.starts_with(kAttach)) {
    std::string file = path_in(trimmed(command.substr(kAttach.size())));
    load_images({file});  // so that an error comes before the message is typed
    print_note(formatted("[{} goes with the next message]", file));
    attached.push_back(std::move(file));
    return false;
  }
  responder.resume();
  check_text(line, "the message");
  responder.answer(line, load_images(std::exchange(attached, {})).get());
  return true;
}

}  // namespace

void chat(const ModelOptions& model, const ReplyOptions& reply, const ChatFiles& files) {
  Responder responder(model, reply, files.resume);
  // So that a bad path fails before anything is typed. An older file stays until the first reply.
  if (files.save && !std::filesystem::is_regular_file(*files.save)) responder.save(*files.save);
  interruptible = &responder;
  const InterruptHandler handler([](int /*signal*/) { interruptible.load()->interrupt(); });
  const bool typed = input_is_terminal();
  if (typed) print_note(kHelp);

  std::vector<std::string> attached;
  size_t failures = 0;
  while (true) {
    if (typed) wait_for_typed_line(responder);
    const std::optional<std::string> line = read_input_line();
    if (!line) break;
    try {
      if (obey(*line, responder, attached) && files.save) responder.save(*files.save);
    } catch (const std::runtime_error& error) {  // which leaves the conversation whole
      print_error(error.what());
      ++failures;
    }
  }
  // A person has seen each error, but a script sees only the exit status.
  if (typed) {
    print_note("");
  } else if (failures > 0) {
    fail("{} of the messages got no reply{}", failures, files.save ? ", or were not saved" : "");
  }
}

}  // namespace tokenmill::cli
