#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/transcript.h"

// Each command throws on failure.
namespace tokenmill::cli {

struct ModelOptions {
  std::string name = "HuggingFaceTB/SmolLM2-360M-Instruct";  // or a folder
  std::optional<std::string> device;                         // "cpu", "cuda" or "cuda:N"
  std::optional<std::string> weights;
  std::optional<int32_t> threads;
  std::optional<std::string> adapter;
};

struct ReplyOptions {
  std::optional<int32_t> max_tokens;
  std::optional<double> temperature;
  std::optional<int32_t> seed;
  std::optional<std::string> system;
  std::optional<std::string> json_schema, regex, grammar;
  bool raw = false;
};

struct ChatFiles {
  std::optional<std::string> resume;
  std::optional<std::string> save;
};

struct BenchOptions {
  int32_t prompt_tokens = 512;
  int32_t new_tokens = 48;
  int32_t repeats = 3;
};

struct TranscribeOptions {
  std::string file;
  TranscriptFormat format = TranscriptFormat::kText;
  std::optional<std::string> language;
  bool translate = false;
  std::optional<std::string> prompt;
  int32_t beams = 1;
};

struct ServeOptions {
  std::string host = "127.0.0.1";
  int32_t port = 8080;
  std::optional<std::string> name;
  std::vector<std::string> adapters;  // each NAME=PATH
  std::optional<std::string> speech_model;
  std::optional<std::string> api_key;
  std::vector<std::string> origins;
  int32_t max_running = 32;
  int32_t max_waiting = 256;
  int32_t max_body_mib = 32;
};

enum class Format { kReadable, kJson };

void run(const ModelOptions& model, const ReplyOptions& reply, std::span<const std::string> words,
         const std::vector<std::string>& image_files);
void chat(const ModelOptions& model, const ReplyOptions& reply, const ChatFiles& files);
void transcribe(const ModelOptions& model, const TranscribeOptions& options);
void serve(const ModelOptions& model, const ServeOptions& options);
void pull(const std::string& name, const std::vector<std::string>& files);
void inspect(const ModelOptions& model, Format format);
void bench(const ModelOptions& model, const BenchOptions& options, Format format);

}  // namespace tokenmill::cli
