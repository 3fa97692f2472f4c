#include "formats/folder_options.h"

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/os/environment.h"
#include "base/strings.h"

// Each release of ONNX Runtime, and each provider, brings new options. So they are judged by the
// words of their keys and the look of their values, and not from a list of whole keys.
namespace tokenmill {
namespace {

// Their values name a file or a folder.
constexpr std::string_view kPlaceWords[] = {
    "config", "dir",     "directory", "file", "filename", "filepath", "folder",
    "lib",    "library", "libs",      "path", "root",     "settings"};

// They switch on the writing of files or another parser, or their values are addresses.
constexpr std::string_view kSwitchWords[] = {"debug", "dump", "profiling", "save"};
constexpr std::string_view kSwitchEndings[] = {
    "bytestream",           "cache_enable",  "context",
    "context_enable",       "dawnproctable", "external_alloc",
    "external_empty_cache", "external_free", "load_model_format",
    "user_compute_stream",  "webgpudevice",  "webgpuinstance"};

// QNN's own backends, which the system's loader finds.
constexpr std::string_view kQnnBackends[] = {"libQnnCpu.so", "libQnnGpu.so", "libQnnHtp.so"};

bool is_among(std::string_view text, std::span<const std::string_view> texts) {
  return std::ranges::find(texts, text) != texts.end();
}

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

// Both "ep.cache_dir" and "cacheDir" have the word "dir".
bool has_word(std::string_view key, std::span<const std::string_view> words) {
  for (size_t start = 0, end = 0; start < key.size(); start = std::max(end, start + 1)) {
    for (end = start; end < key.size() && is_upper(key[end]);) ++end;
    while (end < key.size() && is_lower(key[end])) ++end;
    if (is_among(lower_case(key.substr(start, end - start)), words)) return true;
  }
  return false;
}

bool looks_like_a_path(std::string_view value) {
  const auto starts_suffix = [](char c, char next) {
    return c == '.' && (is_lower(next) || is_upper(next) || next == '.');
  };
  return value.find_first_of("/\\") != value.npos ||
         std::ranges::adjacent_find(value, starts_suffix) != value.end();
}

bool reaches_out(std::string_view key, std::string_view value) {
  if (value.empty() || key.starts_with("tokenmill.")) return false;
  // ONNX Runtime would see only what comes before it.
  if (key.find('\0') != key.npos || value.find('\0') != value.npos) return true;
  if (key == "backend_path") return !is_among(value, kQnnBackends);
  if (key == "backend_type") return !is_among(value, {{"cpu", "gpu", "htp"}});
  if (key == "forceCpuNodeNames") return false;  // they have slashes
  if (has_word(key, kPlaceWords) || looks_like_a_path(value)) return true;
  if (is_among(lower_case(value), {{"0", "false", "off"}})) return false;
  const std::string lower = lower_case(key);
  return has_word(key, kSwitchWords) ||
         std::ranges::any_of(kSwitchEndings, [&](auto ending) { return lower.ends_with(ending); });
}

bool trusts_folders() {
  const std::string value = environment_variable("TOKENMILL_TRUST_FOLDERS").value_or("0");
  if (!is_among(value, {{"true", "1", "false", "0"}})) {
    fail("TOKENMILL_TRUST_FOLDERS is \"{}\", and should be true, false, 1 or 0", value);
  }
  return value == "true" || value == "1";
}

}  // namespace

void restrain_folder_options(GraphConfig& graph, const std::filesystem::path& folder) {
  SessionOptions& session = graph.session_options;
  std::filesystem::path& operators = session.custom_ops_library;
  if (trusts_folders()) {
    if (!operators.empty()) operators = absolute(path_inside(folder, operators.string()));
    return;
  }
  const auto warn = [&](std::string_view key) {
    log::warning(formatted(
        "{}: the option {} is ignored, since it could load code or reach outside the folder. To "
        "apply it, give it in an overlay, or set TOKENMILL_TRUST_FOLDERS=1",
        (folder / "genai_config.json").string(), key));
  };
  const auto restrain = [&](std::map<std::string, std::string>& options) {
    std::erase_if(options, [&](const auto& option) {
      const bool dropped = reaches_out(option.first, option.second);
      if (dropped) warn(option.first);
      return dropped;
    });
  };
  if (!operators.empty()) warn("custom_ops_library");
  operators.clear();
  if (!session.profile_prefix.empty()) warn("enable_profiling");
  session.profile_prefix.clear();
  restrain(session.entries);
  restrain(graph.run_options);
  for (Provider& provider : session.providers) restrain(provider.options);
}

}  // namespace tokenmill
