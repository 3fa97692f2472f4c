#include "cli/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <exception>
#include <filesystem>
#include <ranges>

#include "base/files.h"
#include "base/os/environment.h"
#include "base/strings.h"

namespace tokenmill::cli {
namespace {

constexpr long kConnectSeconds = 20;
constexpr long kDefaultStallSeconds = 30;
constexpr long kPartialContent = 206;
constexpr size_t kMaxBundleBytes = size_t{4} << 20;

template <class Value>
void set(CURL* curl, CURLoption option, Value value) {
  const CURLcode code = curl_easy_setopt(curl, option, value);
  if (code != CURLE_OK) {
    fail("libcurl refuses option {}: {}", static_cast<int>(option), curl_easy_strerror(code));
  }
}

long status_of(CURL* curl) {
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

// By Retry-After, or by the hub's own header: RateLimit: "api";r=0;t=55.
std::chrono::seconds wait_asked_by(CURL* curl) {
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
  curl_header* header = nullptr;
  if (seconds == 0 &&
      curl_easy_header(curl, "RateLimit", 0, CURLH_HEADER, -1, &header) == CURLHE_OK) {
    constexpr std::string_view kSpent = ";r=0;t=";
    const std::string_view limit = header->value;
    if (const size_t start = limit.find(kSpent); start != std::string_view::npos) {
      std::from_chars(limit.data() + start + kSpent.size(), limit.data() + limit.size(), seconds);
    }
  }
  return std::chrono::seconds(seconds);
}

bool request_was_sent(CURL* curl) {
  long bytes = 0;
  curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &bytes);
  return bytes > 0;
}

// libcurl knows only where the certificates were on the machine that built it.
void trust_system_certificates(CURL* curl) {
  const char* const files[] = {
      "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch
      "/etc/pki/tls/certs/ca-bundle.crt",                   // Red Hat
      "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora
      "/etc/ssl/ca-bundle.pem",                             // SUSE
      "/etc/ssl/cert.pem",
  };
  const auto* found = std::ranges::find_if(files, [](const char* file) {
    std::error_code unreadable;
    return std::filesystem::exists(file, unreadable);
  });
  const char* file = found == std::end(files) ? nullptr : *found;
  set(curl, CURLOPT_CAINFO, file);
  set(curl, CURLOPT_PROXY_CAINFO, file);
}

// libcurl reads none of these itself. Tools rank them differently, so each one that is set counts.
void trust_named_certificates(CURL* curl) {
  std::string bundle;
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    const auto file = environment_variable(name);
    try {
      if (file) bundle += read_text_file(*file, kMaxBundleBytes) + '\n';
    } catch (const Error& error) {
      fail("{}: {}", name, error.what());
    }
  }
  if (!bundle.empty()) {
    curl_blob blob{.data = bundle.data(), .len = bundle.size(), .flags = CURL_BLOB_COPY};
    set(curl, CURLOPT_CAINFO_BLOB, &blob);
    set(curl, CURLOPT_PROXY_CAINFO_BLOB, &blob);
  }
  if (const auto folder = environment_variable("SSL_CERT_DIR")) {
    set(curl, CURLOPT_CAPATH, folder->c_str());
    set(curl, CURLOPT_PROXY_CAPATH, folder->c_str());
  }
}

// libcurl reads every proxy variable but the upper-case HTTP_PROXY.
void choose_proxy(CURL* curl, std::string_view url) {
  const auto proxy = environment_variable("HTTP_PROXY");
  const bool applies = proxy && url.starts_with("http:") && !environment_variable("http_proxy");
  set(curl, CURLOPT_PROXY, applies ? proxy->c_str() : nullptr);
}

long stall_seconds() {
  const auto text = environment_variable("HF_HUB_DOWNLOAD_TIMEOUT");
  if (!text) return kDefaultStallSeconds;
  const uint16_t seconds = whole_number<uint16_t>(*text).value_or(0);
  if (seconds == 0) {
    fail("HF_HUB_DOWNLOAD_TIMEOUT is \"{}\", and should be 1 to 65535 seconds", *text);
  }
  return seconds;
}

struct Transfer {
  CURL* curl;
  const HttpRequest& request;
  uint64_t received = 0;
  std::exception_ptr failure = nullptr;  // exceptions may not pass through libcurl
};

size_t receive_piece(char* bytes, size_t /*one*/, size_t count, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  const bool resumed = status_of(transfer.curl) == kPartialContent;
  const uint64_t start = resumed ? transfer.request.first_byte : 0;
  try {
    transfer.request.receive(start + transfer.received, {bytes, count});
  } catch (...) {
    transfer.failure = std::current_exception();
    return 0;
  }
  transfer.received += count;
  return count;
}

}  // namespace

HttpClient::HttpClient() : curl_(curl_easy_init(), curl_easy_cleanup) {
  CURL* curl = curl_.get();
  if (curl == nullptr) fail("cannot start libcurl");
  set(curl, CURLOPT_USERAGENT, "tokenmill");
  set(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  set(curl, CURLOPT_FOLLOWLOCATION, 1L);
  set(curl, CURLOPT_FAILONERROR, 1L);
  set(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(curl, CURLOPT_LOW_SPEED_TIME, stall_seconds());
  set(curl, CURLOPT_WRITEFUNCTION, receive_piece);
  trust_system_certificates(curl);
  trust_named_certificates(curl);
}

void HttpClient::get(const HttpRequest& request) {
  CURL* curl = curl_.get();
  Transfer transfer{.curl = curl, .request = request};
  std::array<char, CURL_ERROR_SIZE> detail{};
  const std::string range = formatted("{}-", request.first_byte);
  const bool has_token = !request.token.empty();
  set(curl, CURLOPT_URL, request.url.c_str());
  set(curl, CURLOPT_RANGE, request.first_byte > 0 ? range.c_str() : nullptr);
  set(curl, CURLOPT_HTTPAUTH, has_token ? CURLAUTH_BEARER : CURLAUTH_BASIC);
  set(curl, CURLOPT_XOAUTH2_BEARER, has_token ? request.token.c_str() : nullptr);
  set(curl, CURLOPT_WRITEDATA, &transfer);
  choose_proxy(curl, request.url);

  set(curl, CURLOPT_ERRORBUFFER, detail.data());
  const CURLcode code = curl_easy_perform(curl);
  set(curl, CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));

  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (code == CURLE_HTTP_RETURNED_ERROR) {
    const long status = status_of(curl);
    throw HttpError(formatted("{} answers with HTTP status {}", request.url, status), status,
                    wait_asked_by(curl));
  }
  if (code != CURLE_OK) {
    const char* cause = detail[0] != '\0' ? detail.data() : curl_easy_strerror(code);
    throw HttpError(formatted("cannot fetch {}: {}", request.url, cause),
                    request_was_sent(curl) ? HttpError::kBrokenOff : HttpError::kUnreachable);
  }
}

std::optional<std::string> HttpClient::next_page() const {
  curl_header* header = nullptr;
  for (size_t i = 0;
       curl_easy_header(curl_.get(), "Link", i, CURLH_HEADER, -1, &header) == CURLHE_OK; ++i) {
    const std::string_view links = header->value;
    const size_t relation = links.find("rel=\"next\"");
    if (relation == std::string_view::npos) continue;
    const size_t open = links.rfind('<', relation);
    if (open == std::string_view::npos) continue;
    return std::string(links.substr(open + 1, links.find('>', open) - open - 1));
  }
  return std::nullopt;
}

std::string url_path(std::string_view path) {
  std::string encoded;
  for (const auto& part : std::views::split(path, '/')) {
    const std::unique_ptr<char, void (*)(void*)> escaped(
        curl_easy_escape(nullptr, std::string(part.begin(), part.end()).c_str(), 0), curl_free);
    if (!escaped) throw std::bad_alloc();
    encoded.append("/").append(escaped.get());
  }
  return encoded;
}

}  // namespace tokenmill::cli
