#include "server/access.h"

#include <algorithm>
#include <utility>

#include "base/strings.h"

namespace tokenmill::server {
namespace {

std::string_view without_port(std::string_view host) {
  if (host.starts_with('[')) return host.substr(1, host.find(']') - 1);
  return host.substr(0, host.find(':'));
}

// Takes as long wherever they differ, so that a key cannot be guessed a letter at a time.
bool is_same_secret(std::string_view given, std::string_view secret) {
  volatile size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i) {
    difference = difference | static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

bool is_loopback(std::string_view host) {
  const std::string name = lower_case(host);
  const bool is_numeric = name.find_first_not_of("0123456789.") == std::string::npos;
  return name == "localhost" || name.ends_with(".localhost") || name == "::1" ||
         (is_numeric && name.starts_with("127."));
}

Access::Access(std::string_view host, std::optional<std::string> key,
               std::vector<std::string> origins)
    : key_(std::move(key)), origins_(std::move(origins)), checks_host_(!key_ && is_loopback(host)) {
  for (std::string& origin : origins_) origin = lower_case(origin);
}

void Access::check_site(const HttpRequest& request) const {
  // A site can point its own name at this machine, and its pages then have our origin.
  const std::string host = request.header("Host");
  if (checks_host_ && !host.empty() && !is_loopback(without_port(host))) {
    throw ApiError(403,
                   formatted("the host \"{}\" is not a loopback name; to serve other names, start "
                             "the server with --api-key",
                             host),
                   "host_not_allowed");
  }
  // Only the browser knows the origin if a proxy has changed the host.
  const std::string origin = request.header("Origin");
  const bool is_own = origin == "http://" + host || origin == "https://" + host ||
                      request.header("Sec-Fetch-Site") == "same-origin";
  if (origin.empty() || is_own || allows(origin)) return;
  throw ApiError(
      403,
      formatted("the origin \"{}\" is not allowed; the server's --allow-origin can add it", origin),
      "origin_not_allowed");
}

void Access::check_key(const HttpRequest& request) const {
  if (!key_) return;
  constexpr std::string_view kScheme = "bearer ";
  const std::string given = request.header("Authorization");
  if (!lower_case(given).starts_with(kScheme)) {
    throw ApiError(401, "this server needs an API key, as \"Authorization: Bearer KEY\"",
                   "invalid_api_key");
  }
  if (!is_same_secret(given.substr(kScheme.size()), *key_)) {
    throw ApiError(401, "the API key is wrong", "invalid_api_key");
  }
}

NamedTexts Access::cors_headers(const HttpRequest& request) const {
  if (origins_.empty()) return {};
  NamedTexts headers{{"Vary", "Origin"}};
  const std::string origin = request.header("Origin");
  if (origin.empty() || !allows(origin)) return headers;
  headers.emplace_back("Access-Control-Allow-Origin", origin);
  headers.emplace_back("Access-Control-Expose-Headers", "Retry-After");
  if (request.method == "OPTIONS") {
    headers.emplace_back("Access-Control-Allow-Methods", "GET, POST");
    headers.emplace_back("Access-Control-Allow-Headers",
                         request.header("Access-Control-Request-Headers"));
    headers.emplace_back("Access-Control-Max-Age", "600");
  }
  return headers;
}

bool Access::allows(const std::string& origin) const {
  return std::ranges::any_of(
      origins_, [&](const std::string& allowed) { return allowed == "*" || allowed == origin; });
}

}  // namespace tokenmill::server
