#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/error.h"
#include "base/os/environment.h"
#include "base/os/quota.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/model_options.h"
#include "server/service.h"

namespace tokenmill::cli {
namespace {

using namespace server;

// Beside those that run or wait: idle ones, and those that ask for health or metrics.
constexpr size_t kSpareConnections = 256;

std::atomic<bool> is_stopping = false;

// A second signal ends the process at once.
void on_stop_signal(int /*number*/) {
  is_stopping = true;
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, SIG_DFL);
}

// The library's default holds one long prompt, and a server has many conversations to remember.
// As a variable's default, this yields to whatever the user or the model's folder has set.
void enlarge_prefix_cache(const Json& description) {
  constexpr size_t kMostTokens = 65536;
  if (description["backend"] != "cpu") return;
  const size_t token_bytes = description["memory"]["kv_bytes_per_token"];
  const size_t tokens = available_memory() / 10 / std::max<size_t>(token_bytes, 1);
  set_environment_default("TOKENMILL_PREFIX_CACHE_TOKENS",
                          std::to_string(std::min(tokens, kMostTokens)).c_str());
}

NamedTexts named_paths(const std::vector<std::string>& adapters) {
  NamedTexts named;
  for (const std::string& adapter : adapters) {
    const size_t sign = adapter.find('=');
    if (sign == 0 || sign == std::string::npos)
      fail("--adapter is \"{}\", and should be NAME=PATH", adapter);
    named.emplace_back(adapter.substr(0, sign), adapter.substr(sign + 1));
  }
  return named;
}

struct Models {
  std::optional<LanguageModel> language;
  std::optional<SpeechModel> speech;
};

Models load_models(const ModelOptions& main, const ServeOptions& options) {
  const NamedTexts adapters = named_paths(options.adapters);
  const std::string name = options.name.value_or(main.name);
  const auto config = open_config(main);
  const Json description = Json::parse(Tokenmill::Inspect(*config).p_);
  Models models;
  if (description["type"] == "whisper") {
    if (options.speech_model || !adapters.empty()) {
      fail("{} is a speech model, so it takes no --speech-model or --adapter", main.name);
    }
    models.speech.emplace(name, Tokenmill::Transcriber(*load_model(*config)));
    return models;
  }
  if (const auto& speech = options.speech_model) {
    ModelOptions second;
    second.name = *speech;
    second.threads = main.threads;
    models.speech.emplace(*speech, Tokenmill::Transcriber(*load_model(*open_config(second))));
  }
  enlarge_prefix_cache(description);
  models.language.emplace(name, load_model(*config), adapters);
  return models;
}

}  // namespace

void serve(const ModelOptions& model, const ServeOptions& options) {
  std::optional<std::string> key = options.api_key;
  if (const char* variable = std::getenv("TOKENMILL_API_KEY"); variable && !key) key = variable;
  if (key == "") fail("the API key is empty");
  // Before the model loads, so that a port in use is found at once.
  HttpServer http(options.host, options.port,
                  {.connections = kSpareConnections + options.max_running + options.max_waiting,
                   .body_bytes = static_cast<size_t>(options.max_body_mib) << 20});
  Models models = load_models(model, options);
  Queue queue(options.max_running, options.max_waiting);
  Service service(Access(options.host, key, options.origins), queue, std::move(models.language),
                  std::move(models.speech));

  for (const int number : {SIGINT, SIGTERM}) std::signal(number, on_stop_signal);
  const std::jthread watcher([&](const std::stop_token& has_failed) {
    constexpr std::chrono::milliseconds kSignalCheck{50};
    while (!is_stopping && !has_failed.stop_requested()) std::this_thread::sleep_for(kSignalCheck);
    if (!is_stopping) return;
    queue.close();
    print_note("Finishing the requests under way; a second signal ends them");
    http.finish();
  });
  if (!key && !is_loopback(options.host)) {
    print_note("Anyone who can reach this address may use the server: --api-key would stop that");
  }
  const bool is_ipv6 = options.host.find(':') != std::string::npos;
  print_note(formatted("Serving at http://{}:{}", is_ipv6 ? '[' + options.host + ']' : options.host,
                       http.port()));
  http.run(service);
}

}  // namespace tokenmill::cli
