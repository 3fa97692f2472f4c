#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/model.h"
#include "media/audio.h"
#include "media/whisper_features.h"
#include "tasks/transcription_tokens.h"
#include "tasks/transcription_window.h"
#include "text/tokenizer.h"

namespace tokenmill {

// A Whisper model, with what all its transcriptions share. Any threads may use it at once.
struct Transcriber {
  explicit Transcriber(std::shared_ptr<const Model> whisper);

  std::shared_ptr<const Model> model;
  std::shared_ptr<const Tokenizer> tokenizer;
  TranscriptionTokens tokens;
  WhisperFeatures features;
};

struct Segment {
  double start = 0;  // in seconds
  double end = 0;
  std::string text;
};

// One recording, read a window at a time. tokenmill_c.h describes each call. One thread calls
// `next` at a time, and any may call the rest.
class Transcription {
 public:
  Transcription(std::shared_ptr<const Transcriber> transcriber, const std::filesystem::path& file,
                std::string_view options);
  Transcription(std::shared_ptr<const Transcriber> transcriber, std::span<const std::byte> bytes,
                std::string_view options);

  std::optional<Segment> next();
  void cancel() noexcept { stopped_ = true; }

  const char* language() const { return language_; }
  double position() const;
  double duration() const;

 private:
  void begin(std::string_view options);
  bool fill_window();
  size_t transcribe_window();
  size_t add_segments(const WindowText& text);
  void add_segment(size_t start, size_t end, std::span<const int32_t> tokens);
  void note_language();

  std::shared_ptr<const Transcriber> transcriber_;
  std::vector<std::byte> bytes_;  // of a file that is in memory
  AudioReader reader_;
  TranscriptionRequest request_;

  // Places and lengths are in samples.
  std::vector<float> window_;
  std::atomic<size_t> position_ = 0;  // of the window
  std::atomic<size_t> length_ = 0;
  bool stalled_ = false;  // whether the last window hardly advanced
  std::deque<Segment> segments_;
  std::atomic<const char*> language_ = "";
  std::atomic<bool> stopped_ = false;
};

}  // namespace tokenmill
