#pragma once

#include <ctime>
#include <optional>
#include <string>

#include "server/access.h"
#include "server/http.h"
#include "server/language_model.h"
#include "server/metrics.h"
#include "server/speech_model.h"

namespace tokenmill::server {

// The routes of OpenAI's API, and those of the server itself.
class Service final : public HttpHandler {
 public:
  Service(Access access, Queue& queue, std::optional<LanguageModel> language,
          std::optional<SpeechModel> speech);

  HttpResponse respond(const HttpRequest& request) override;
  HttpResponse reject(const ApiError& error) override;

 private:
  HttpResponse route(const HttpRequest& request);
  HttpResponse complete(const HttpRequest& request, bool is_chat);
  HttpResponse transcribe(const HttpRequest& request, bool translates);
  Json describe_models() const;
  void count(int status);

  Access access_;
  Queue& queue_;
  std::optional<LanguageModel> language_;
  std::optional<SpeechModel> speech_;
  Metrics metrics_;
  std::time_t started_ = std::time(nullptr);
};

}  // namespace tokenmill::server
