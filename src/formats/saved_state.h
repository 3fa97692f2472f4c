#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/runner.h"

// The file of a saved generator or chat, as plain data. docs/saving.md describes its bytes. What
// several parts share is listed once in SavedState, and named by its index there.
namespace tokenmill {

// An image's or a sound's place in a prompt.
struct SavedSpan {
  size_t first = 0;
  size_t count = 0;
  size_t grid_width = 0;
  size_t embeddings = 0;  // an index
  size_t first_row = 0;   // of those
};

struct SavedPrompt {
  std::vector<int32_t> tokens;
  std::vector<SavedSpan> spans;
  std::optional<size_t> clip;     // an index
  std::optional<size_t> adapter;  // an index
};

// What Whisper's encoder took.
struct SavedClip {
  size_t mel_bins = 0;
  std::vector<float> features;
};

struct SavedAdapter {
  std::string name;
  std::string digest;
  bool comes_with_model = false;
};

// The adapters of the positions from `first` to the next change.
struct SavedAdapterChange {
  size_t first = 0;
  std::vector<size_t> adapters;  // indices
};

struct SavedPage {
  bool windowed = false;
  size_t positions = 0;
};

struct SavedSequence {
  std::vector<SavedPrompt> prompts;
  std::string cache_salt;
  std::vector<SavedAdapterChange> adapter_changes;
  size_t tokens_run = 0;
  size_t tokens_with_kv = 0;
  bool long_rotary = false;
  std::vector<size_t> whole_pages;     // indices
  std::vector<size_t> windowed_pages;  // for the last of those
};

struct SavedRow {
  SavedSequence context;
  size_t hidden_tokens = 0;  // at its start, which the caller does not see
  size_t padding_begin = 0;
  size_t padding_end = 0;
  bool needs_logits = true;
};

struct SavedHypothesis {
  std::vector<int32_t> tokens;
  float score = 0;
};

struct SavedBeamSearch {
  std::vector<float> sums;
  std::vector<SavedHypothesis> finished;
  bool done = false;
};

// What picking has come to: the first four for rows by themselves, and the rest for beams.
struct SavedPicks {
  std::string random;
  bool ended = false;
  std::vector<std::vector<int32_t>> guided;  // what each row's grammar has taken
  std::vector<int32_t> forced;
  bool beams_started = false;
  std::vector<SavedBeamSearch> searches;
};

struct SavedGenerator {
  size_t beams = 1;
  std::vector<SavedRow> rows;
  size_t run_first = 0;
  size_t run_end = 0;
  SavedPicks picks;
  std::vector<int32_t> next_tokens;
  std::vector<float> logits;  // empty unless they await a pick
  std::optional<SavedPrompt> removed;
  std::vector<size_t> clips;  // indices
};

struct SavedImage {
  std::string id;
  size_t width = 0;
  size_t height = 0;
  // Its pixels until the model has seen it, and then its embeddings.
  std::vector<uint8_t> pixels;
  std::optional<SavedPrompt> encoded;
};

struct SavedChat {
  std::string options;  // as JSON
  std::string history;  // as JSON
  std::vector<SavedImage> images;
  size_t calls_made = 0;
};

// Which model a file belongs to.
struct ModelIdentity {
  std::string name;     // for messages
  std::string weights;  // a digest: another model's file is refused
  // The release, backend and settings. Under any others the KV is rebuilt from the tokens.
  std::string arithmetic;
};

struct SavedState {
  ModelIdentity model;
  std::optional<SavedChat> chat;
  SavedGenerator generator;
  std::vector<SavedAdapter> adapters;
  std::vector<std::vector<float>> embeddings;
  std::vector<SavedClip> clips;
  std::vector<SavedPage> pages;
};

struct ParsedState {
  SavedState state;
  std::span<const std::byte> kv;  // of each page in turn, in the form of the backend that saved it
};

// Replaces the file whole or not at all. `write_kv` gives the pages' bytes.
void write_saved_state(const std::filesystem::path& path, const SavedState& state,
                       const std::function<void(const ByteSink&)>& write_kv);

// Checks the file's framing, and that no number is above 2^31 - 1, but not what the numbers mean.
// Errors call the file "it".
ParsedState parse_saved_state(std::span<const std::byte> bytes);

// Fails unless the parts of a parsed file agree in this respect.
void expect_intact(bool holds, const char* part);

}  // namespace tokenmill
