#include <tokenmill.h>

#include <chrono>
#include <filesystem>
#include <future>
#include <optional>

#include "base/error.h"
#include "base/json.h"
#include "base/os/terminal.h"
#include "base/stopwatch.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/model_options.h"
#include "common/transcript.h"

namespace tokenmill::cli {
namespace {

using Tokenmill::Segment;
using Tokenmill::Transcription;

constexpr std::chrono::milliseconds kTimePerBar{100};

std::string transcription_options(const TranscribeOptions& options) {
  Json json = {{"translate", options.translate}, {"beams", options.beams}};
  if (options.language) {
    check_text(*options.language, "--language");
    json["language"] = *options.language;
  }
  if (options.prompt) {
    check_text(*options.prompt, "--prompt");
    json["prompt"] = *options.prompt;
  }
  return json.dump();
}

void draw_progress(const Transcription& transcription) {
  const double done = transcription.GetPosition();
  const double total = transcription.GetDuration();
  if (total == 0) return draw_bar(0, clock_time(done));
  draw_bar(done / total, formatted("{:3.0f}%  {} of {}", 100 * done / total, clock_time(done),
                                   clock_time(total)));
}

// The next segment may be many minutes of music away, so the bar cannot wait for it.
std::optional<Segment> next_with_bar(Transcription& transcription) {
  auto next = std::async(std::launch::async, [&] { return transcription.Next(); });
  do {
    draw_progress(transcription);
  } while (next.wait_for(kTimePerBar) != std::future_status::ready);
  erase_bar();
  return next.get();
}

}  // namespace

void transcribe(const ModelOptions& model, const TranscribeOptions& options) {
  // Before a model is downloaded for it.
  if (!std::filesystem::exists(options.file)) fail("there is no file {}", options.file);
  const std::string json = transcription_options(options);
  const Tokenmill::Transcriber transcriber(*load_model(*open_config(model)));

  const Stopwatch stopwatch;
  Transcription transcription = transcriber.TranscribeFile(options.file, json);
  Transcript transcript(options.format);
  const bool has_bar = errors_go_to_terminal();
  while (const auto segment = has_bar ? next_with_bar(transcription) : transcription.Next()) {
    print_result(transcript.add(*segment));
  }
  print_result(transcript.finish(transcription));
  print_note(formatted(
      "[{}; {:.1f} s of audio in {:.1f} s]",
      transcript.is_empty() ? "no speech" : formatted("language: {}", transcription.GetLanguage()),
      transcription.GetDuration(), stopwatch.seconds()));
}

}  // namespace tokenmill::cli
