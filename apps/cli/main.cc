#include <tokenmill_c.h>

#include <CLI/CLI.hpp>
#include <exception>
#include <limits>
#include <map>

#include "cli/commands.h"
#include "cli/console.h"

namespace tokenmill::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

struct Arguments {
  ModelOptions model;
  ModelOptions speech_model;
  ReplyOptions reply;
  ChatFiles chat_files;
  std::vector<std::string> words;
  std::vector<std::string> image_files;
  TranscribeOptions transcribe;
  ServeOptions serve;
  BenchOptions bench;
  std::vector<std::string> files;
  Format format = Format::kReadable;
};

CLI::Validator at_least(int32_t least) {
  return CLI::Range(least, std::numeric_limits<int32_t>::max()).description("");
}

// What is wrong with it, or nothing.
std::string check_device(const std::string& device) {
  constexpr std::string_view kCard = "cuda:";
  const bool names_card = device.starts_with(kCard) && device != kCard &&
                          device.find_first_not_of("0123456789", kCard.size()) == std::string::npos;
  if (device == "cpu" || device == "cuda" || names_card) return {};
  return '"' + device + "\" should be cpu, cuda or cuda:N";
}

// `names` says whether the model may also be given without a flag.
CLI::Option* add_model_options(CLI::App& command, const char* names, ModelOptions& model) {
  CLI::Option* name = command.add_option(names, model.name, "A folder, or a hub name");
  command.add_option("--device", model.device, "cpu, cuda or cuda:N; by default, the model's own")
      ->check(check_device);
  command.add_option("--weights", model.weights, "How to load a checkpoint; int8 by default")
      ->check(CLI::IsMember({"int8", "int4", "original"}));
  command.add_option("--threads", model.threads, "By default, one for each physical core")
      ->check(at_least(1));
  return name->capture_default_str();
}

void add_adapter_option(CLI::App& command, ModelOptions& model) {
  command.add_option("--adapter", model.adapter, "A LoRA: a PEFT folder or an .onnx_adapter file");
}

void add_reply_options(CLI::App& command, ReplyOptions& reply) {
  command.add_option("--max-tokens", reply.max_tokens, "Stop a reply after this many tokens")
      ->check(at_least(1));
  command.add_option("--temperature", reply.temperature, "Above 0 samples; 0 is greedy");
  command.add_option("--seed", reply.seed, "Sample, the same way each time")->check(at_least(0));
  command.add_option("--system", reply.system, "The system message");
  CLI::Option* schema =
      command.add_option("--json-schema", reply.json_schema, "A schema for replies, or @FILE");
  CLI::Option* regex = command.add_option("--regex", reply.regex, "A pattern for replies");
  command.add_option("--grammar", reply.grammar, "A Lark grammar for replies, or @FILE")
      ->excludes(schema->excludes(regex), regex);
}

void add_format_option(CLI::App& command, Format& format) {
  command.add_flag_callback("--json", [&format] { format = Format::kJson; }, "Print JSON");
}

void add_run(CLI::App& app, Arguments& given) {
  CLI::App& command = *app.add_subcommand("run", "Answer a prompt");
  command.add_option("prompt", given.words,
                     "The prompt, which piped text follows; a last \"-\" waits for that text");
  command.add_option("--image", given.image_files, "An image for the prompt; repeat it for more")
      ->allow_extra_args(false);
  add_model_options(command, "-m,--model", given.model);
  add_adapter_option(command, given.model);
  add_reply_options(command, given.reply);
  command.add_flag("--raw", given.reply.raw, "Continue the text, without the chat template")
      ->excludes("--system");
  command.callback([&given] { run(given.model, given.reply, given.words, given.image_files); });
}

void add_chat(CLI::App& app, Arguments& given) {
  CLI::App& command = *app.add_subcommand("chat", "Hold a conversation");
  add_model_options(command, "-m,--model,model", given.model);
  add_adapter_option(command, given.model);
  add_reply_options(command, given.reply);
  command.add_option("--resume", given.chat_files.resume, "Go on from a saved conversation");
  command.add_option("--save", given.chat_files.save,
                     "Write the conversation here after each reply");
  command.callback([&given] { chat(given.model, given.reply, given.chat_files); });
}

void add_transcribe(CLI::App& app, Arguments& given) {
  using enum TranscriptFormat;
  static const std::map<std::string, TranscriptFormat> kFormats{
      {"text", kText}, {"srt", kSrt}, {"vtt", kVtt}, {"json", kJson}};
  TranscribeOptions& options = given.transcribe;
  given.speech_model.name = "openai/whisper-base";
  CLI::App& command = *app.add_subcommand("transcribe", "Write down the speech in a sound file");
  command.add_option("file", options.file, "WAV, FLAC, MP3 or Ogg, of any length")->required();
  add_model_options(command, "-m,--model", given.speech_model);
  const auto set_format = [&options](const std::string& name) {
    options.format = kFormats.at(name);
  };
  command.add_option_function<std::string>("--format", set_format, "Text by default")
      ->check(CLI::IsMember(kFormats));
  command.add_flag_callback(
             "--json", [&options] { options.format = kJson; }, "Print JSON")
      ->excludes("--format");
  command.add_option("--language", options.language, "A code, such as en; by default, detected");
  command.add_flag("--translate", options.translate, "Write English, whatever is spoken");
  command.add_option("--prompt", options.prompt, "Earlier text, to suggest spellings and style");
  command.add_option("--beams", options.beams, "Search this many texts at once")
      ->check(CLI::Range(1, 32));
  command.callback([&given] { transcribe(given.speech_model, given.transcribe); });
}

void add_serve(CLI::App& app, Arguments& given) {
  ServeOptions& options = given.serve;
  CLI::App& command = *app.add_subcommand("serve", "Serve OpenAI's API, and a chat page");
  const auto add_number = [&](const char* name, int32_t& number, const char* help, int32_t least,
                              int32_t most) {
    command.add_option(name, number, help)->check(CLI::Range(least, most))->capture_default_str();
  };
  add_model_options(command, "-m,--model,model", given.model);
  command.add_option("--host", options.host, "The address to listen on")->capture_default_str();
  add_number("--port", options.port, "0 takes any that is free", 0, 65535);
  command.add_option("--name", options.name, "What clients call the model; by default, as given");
  command
      .add_option("--adapter", options.adapters, "NAME=PATH of a LoRA to serve as the model NAME")
      ->allow_extra_args(false);
  command.add_option("--speech-model", options.speech_model, "A Whisper model to serve as well");
  // An empty one must not count as none: it may be a script's unset variable.
  command.add_option_function<std::string>(
      "--api-key", [&options](const std::string& key) { options.api_key = key; },
      "Required of clients; or set TOKENMILL_API_KEY");
  command
      .add_option("--allow-origin", options.origins, "A site whose pages may use the server, or *")
      ->allow_extra_args(false);
  add_number("--max-running", options.max_running, "Replies that are written at once", 1, 1024);
  add_number("--max-waiting", options.max_waiting, "Requests that may wait; more get 429", 0, 8192);
  add_number("--max-body-mib", options.max_body_mib, "A larger request gets 413", 1, 1024);
  command.callback([&given] { serve(given.model, given.serve); });
}

void add_pull(CLI::App& app, Arguments& given) {
  CLI::App& command = *app.add_subcommand("pull", "Download a model into the Hugging Face cache");
  command.add_option("name", given.model.name, "org/model or org/model/sub/folder")->required();
  command.add_option("files", given.files, "By default, those that running the model needs");
  command.callback([&given] { pull(given.model.name, given.files); });
}

void add_inspect(CLI::App& app, Arguments& given) {
  CLI::App& command = *app.add_subcommand("inspect", "Describe a model and how it would run");
  add_model_options(command, "-m,--model,model", given.model)->default_str("")->required();
  add_format_option(command, given.format);
  command.callback([&given] { inspect(given.model, given.format); });
}

void add_bench(CLI::App& app, Arguments& given) {
  CLI::App& command = *app.add_subcommand("bench", "Measure prefill and decode rates");
  const auto add_count = [&](const char* name, int32_t& count, const char* help) {
    command.add_option(name, count, help)->check(at_least(1))->capture_default_str();
  };
  add_model_options(command, "-m,--model,model", given.model);
  add_adapter_option(command, given.model);
  add_count("--prompt-tokens", given.bench.prompt_tokens, "The length of the prompt");
  add_count("--new-tokens", given.bench.new_tokens, "Tokens to decode after it");
  add_count("--repeats", given.bench.repeats, "Timed runs, after one to warm up");
  add_format_option(command, given.format);
  command.callback([&given] { bench(given.model, given.bench, given.format); });
}

int run_command_line(int argc, char** argv) {
  CLI::App app("Generates text from language models on this machine.", "tokenmill");
  app.set_version_flag("--version", std::string("tokenmill ") + TokenmillVersion());
  app.require_subcommand(0, 1);
  Arguments given;
  for (const auto add :
       {add_run, add_chat, add_transcribe, add_serve, add_pull, add_inspect, add_bench})
    add(app, given);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (!app.get_subcommands().empty()) return 0;
  print_status(app.help());
  return kBadUsage;
}

}  // namespace
}  // namespace tokenmill::cli

int main(int argc, char** argv) {
  try {
    return tokenmill::cli::run_command_line(argc, argv);
  } catch (const std::exception& error) {
    tokenmill::cli::print_error(error.what());
    return tokenmill::cli::kFailure;
  }
}
