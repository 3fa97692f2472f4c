#include "server/service.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/stopwatch.h"
#include "server/completion.h"
#include "server/page.h"

namespace tokenmill::server {
namespace {

// The page may load and reach nothing but this server, and no other page may frame it.
constexpr const char* kPagePolicy =
    "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors "
    "'none'";

// Of the exception that is being handled.
ApiError current_error() {
  try {
    throw;
  } catch (const ApiError& error) {
    return error;
  } catch (const std::exception& error) {
    return {500, error.what()};
  }
}

Json describe(const ApiError& error) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const char* type = error.status >= 500   ? "server_error"
                     : error.status == 429 ? "rate_limit_error"
                                           : "invalid_request_error";
  return {{"error",
           {{"message", error.what()},
            {"type", type},
            {"param", or_null(error.param)},
            {"code", or_null(error.code)}}}};
}

}  // namespace

Service::Service(Access access, Queue& queue, std::optional<LanguageModel> language,
                 std::optional<SpeechModel> speech)
    : access_(std::move(access)),
      queue_(queue),
      language_(std::move(language)),
      speech_(std::move(speech)) {}

HttpResponse Service::respond(const HttpRequest& request) {
  const Stopwatch stopwatch;
  HttpResponse response;
  try {
    access_.check_site(request);
    response = route(request);
    if (!response.stream) count(response.status);
    if (!response.stream && request.method == "POST")
      metrics_.observe(Timing::kRequest, stopwatch.seconds());
  } catch (const std::exception&) {
    response = reject(current_error());
  }
  for (auto& header : access_.cors_headers(request)) response.headers.push_back(std::move(header));
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  return response;
}

HttpResponse Service::reject(const ApiError& error) {
  count(error.status);
  HttpResponse response{.status = error.status, .body = text_of(describe(error))};
  if (error.status == 429 || error.status == 503) response.headers.emplace_back("Retry-After", "1");
  if (error.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  return response;
}

void Service::count(int status) {
  metrics_.add(Counter::kRequests, 1, formatted("status=\"{}\"", status));
}

HttpResponse Service::route(const HttpRequest& request) {
  constexpr std::string_view kModelPrefix = "/v1/models/";
  const std::string& path = request.path;
  const auto is = [&](std::string_view method, std::string_view route) {
    if (path != route) return false;
    if (request.method == method || (method == "GET" && request.method == "HEAD")) return true;
    throw ApiError(405, formatted("{} takes {}, not {}", route, method, request.method),
                   "method_not_allowed");
  };
  if (request.method == "OPTIONS") return {.status = 204};
  for (const auto& [route, content_type, text] : page_files()) {
    if (!is("GET", route)) continue;
    return {.content_type = std::string(content_type),
            .body = std::string(text),
            .headers = {{"Content-Security-Policy", kPagePolicy}, {"Cache-Control", "no-cache"}}};
  }
  if (is("GET", "/health")) {
    queue_.check_open();
    return {.body = R"({"status":"ok"})"};
  }
  access_.check_key(request);
  if (is("POST", "/v1/chat/completions")) return complete(request, true);
  if (is("POST", "/v1/completions")) return complete(request, false);
  if (is("POST", "/v1/audio/transcriptions")) return transcribe(request, false);
  if (is("POST", "/v1/audio/translations")) return transcribe(request, true);
  if (is("GET", "/metrics")) {
    return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
            .body = metrics_.text(queue_.load())};
  }
  if (is("GET", "/v1/models"))
    return {.body = text_of({{"object", "list"}, {"data", describe_models()}})};
  if (path.starts_with(kModelPrefix) && is("GET", path)) {
    const std::string name = path.substr(kModelPrefix.size());
    for (const Json& model : describe_models()) {
      if (model["id"] == name) return {.body = text_of(model)};
    }
    throw unknown_model(name);
  }
  throw ApiError(404, formatted("there is no route {} {}", request.method, path), "unknown_url");
}

HttpResponse Service::complete(const HttpRequest& request, bool is_chat) {
  if (!language_)
    throw ApiError(404, "this server has no language model", "model_not_found", "model");
  queue_.check_room();
  Order order = is_chat ? read_chat_order(parse_request(request.read_body().text),
                                          language_->reasoning_switches())
                        : read_completion_order(parse_request(request.read_body().text));
  if (order.model && std::ranges::count(language_->names(), *order.model) == 0) {
    throw unknown_model(*order.model);
  }
  if (order.choice_count() > queue_.places()) {
    refuse("n", "and the prompts make {} choices, and the server runs at most {} at once",
           order.choice_count(), queue_.places());
  }
  const Stopwatch stopwatch;
  const bool streams = order.streams;
  const auto completion = std::make_shared<Completion>(*language_, std::move(order), queue_,
                                                       metrics_, request.is_abandoned);
  if (!streams) return {.body = text_of(completion->whole())};
  const auto stream = [this, completion, stopwatch](const Send& send) {
    try {
      completion->stream(send);
      count(200);
      metrics_.observe(Timing::kRequest, stopwatch.seconds());
    } catch (const std::exception&) {
      // The status has gone out already, and OpenAI's clients look for this instead.
      const ApiError error = current_error();
      count(error.status);
      if (error.status != abandoned().status) send(event_of(describe(error)));
    }
  };
  return {.content_type = "text/event-stream",
          .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}},
          .stream = stream};
}

HttpResponse Service::transcribe(const HttpRequest& request, bool translates) {
  if (!speech_) {
    throw ApiError(404, "this server has no speech model; its --speech-model can add one",
                   "model_not_found", "model");
  }
  queue_.check_room();
  return speech_->transcribe(request.read_body().form, translates, queue_, metrics_,
                             request.is_abandoned);
}

Json Service::describe_models() const {
  std::vector<std::string> names = language_ ? language_->names() : std::vector<std::string>();
  if (speech_) names.push_back(speech_->name);
  Json models = Json::array();
  for (const std::string& name : names) {
    models.push_back(
        {{"id", name}, {"object", "model"}, {"created", started_}, {"owned_by", "tokenmill"}});
  }
  return models;
}

}  // namespace tokenmill::server
