#include "cli/hub/remote.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "base/files.h"
#include "base/json.h"
#include "base/os/environment.h"
#include "base/strings.h"
#include "cli/console.h"
#include "cli/hub/name.h"
#include "cli/hub/retries.h"

namespace tokenmill::cli {
namespace {

constexpr size_t kMaxTokenBytes = 16384;
constexpr int kMaxPages = 200;  // the hub puts 1,000 entries on each

std::string hub_endpoint() {
  std::string endpoint = environment_variable("HF_ENDPOINT").value_or("https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return endpoint;
}

// Where `hf auth login` saves the token.
std::filesystem::path token_file() {
  if (const auto file = environment_variable("HF_TOKEN_PATH")) return *file;
  constexpr std::pair<const char*, const char*> kPlaces[] = {
      {"HF_HOME", "token"},
      {"XDG_CACHE_HOME", "huggingface/token"},
      {"HOME", ".cache/huggingface/token"}};
  for (const auto& [variable, rest] : kPlaces) {
    if (const auto base = environment_variable(variable))
      return std::filesystem::path(*base) / rest;
  }
  return {};
}

std::string checked_token(std::string_view text, std::string_view source) {
  const std::string_view token = trimmed(text);
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    fail("the token in {} has a space, a line break or a character that is not ASCII", source);
  }
  return std::string(token);
}

std::string hub_token() {
  if (const auto token = environment_variable("HF_TOKEN")) return checked_token(*token, "HF_TOKEN");
  const std::filesystem::path file = token_file();
  if (!std::filesystem::exists(file)) return "";
  return checked_token(read_text_file(file, kMaxTokenBytes), file.string());
}

}  // namespace

Remote::Remote(std::string repository)
    : repository_(std::move(repository)), endpoint_(hub_endpoint()), token_(hub_token()) {
  read_commit();
  read_files();
}

void Remote::download(const RemoteFile& file, uint64_t first_byte,
                      std::function<void(uint64_t, std::string_view)> receive) {
  get({.url = formatted("{}/{}/resolve/{}{}", endpoint_, repository_, commit_, url_path(file.path)),
       .token = "",
       .first_byte = first_byte,
       .receive = std::move(receive)});
}

void Remote::get(HttpRequest request) {
  if (request.url.starts_with(endpoint_ + '/')) request.token = token_;
  try {
    http_.get(request);
  } catch (const HttpError& error) {
    // The hub hides whether a private model exists, so the status does not tell the cases apart.
    const bool model_found = !commit_.empty();
    const bool refused = error.status() == 401 || error.status() == 403;
    if (!refused && (error.status() != 404 || model_found)) throw;
    const char* advice =
        token_.empty() ? "needs a token in HF_TOKEN" : "the token has no access to it";
    fail("{}: {} {}, or it is gated or private and {}", error.what(), repository_,
         model_found ? "is blocked" : "does not exist", advice);
  }
}

std::string Remote::get_text(const std::string& url) {
  std::string text;
  const auto receive = [&](uint64_t /*position*/, std::string_view bytes) {
    if (text.size() + bytes.size() > kMaxJsonBytes) {
      fail("{} sends more than the limit of {} bytes", url, kMaxJsonBytes);
    }
    text += bytes;
  };
  for (Retries retries;; text.clear()) {
    try {
      get({.url = url, .token = "", .receive = receive});
      return text;
    } catch (const HttpError& error) {
      // A hub that has never answered means no network, and then the cache should serve at once.
      const bool offline = commit_.empty() && error.status() == HttpError::kUnreachable;
      if (offline || !retries.pause_after(error)) throw;
    }
  }
}

void Remote::read_commit() {
  const std::string url = formatted("{}/api/models/{}/revision/main", endpoint_, repository_);
  const Json model = parse_json(get_text(url), url);
  if (model.contains("sha") && model["sha"].is_string()) commit_ = model["sha"];
  if (!is_hash(commit_, kSha1Digits)) fail("{} does not give a commit's hash", url);
}

void Remote::read_files() {
  std::optional<std::string> url =
      formatted("{}/api/models/{}/tree/{}?recursive=true", endpoint_, repository_, commit_);
  for (int page = 0; url; ++page, url = http_.next_page()) {
    if (page == kMaxPages) fail("{} lists more than {} pages of files", repository_, kMaxPages);
    try {
      for (const Json& entry : parse_json(get_text(*url), *url)) {
        if (entry.at("type") != "file") continue;
        const Json& content =
            entry.contains("lfs") && !entry["lfs"].is_null() ? entry["lfs"] : entry;
        const RemoteFile file{
            .path = entry.at("path"), .size = entry.at("size"), .hash = content.at("oid")};
        if (is_plain_path(file.path)) files_[file.path] = file;
      }
    } catch (const Json::exception& error) {
      fail("{} does not give a list of files: {}", *url, error.what());
    }
  }
}

bool hub_is_offline() {
  const std::string value = lower_case(environment_variable("HF_HUB_OFFLINE").value_or(""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

}  // namespace tokenmill::cli
