#include "formats/hub_cache.h"

#include <algorithm>
#include <optional>
#include <string>
#include <system_error>

#include "base/error.h"
#include "base/files.h"
#include "base/folder_path.h"
#include "base/os/environment.h"

namespace tokenmill {
namespace {

namespace fs = std::filesystem;

struct CacheVariable {
  const char* name;
  std::string_view suffix;
};

constexpr CacheVariable kCacheVariables[] = {
    {"HF_HUB_CACHE", ""},
    {"HUGGINGFACE_HUB_CACHE", ""},
    {"HF_HOME", "/hub"},
    {"XDG_CACHE_HOME", "/huggingface/hub"},
    {"HOME", "/.cache/huggingface/hub"},
};

constexpr size_t kMaxReferenceBytes = 1024;

bool is_hub_word(std::string_view word) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '_' || c == '.';
  };
  return !word.empty() && word[0] != '.' && std::ranges::all_of(word, allowed);
}

struct HubName {
  std::string repository_folder;  // within the cache
  std::string_view subfolder;
};

std::optional<HubName> parse_hub_name(std::string_view name) {
  const auto take_word = [&] {
    const std::string_view word = name.substr(0, name.find('/'));
    name.remove_prefix(std::min(word.size() + 1, name.size()));
    return word;
  };
  const std::string_view owner = take_word();
  const std::string_view model = take_word();
  if (!is_hub_word(owner) || !is_hub_word(model)) return std::nullopt;
  return HubName{formatted("models--{}--{}", owner, model), name};
}

std::optional<fs::path> find_download(const HubName& name) {
  const fs::path repository = hub_cache_folder() / name.repository_folder;
  const fs::path reference = repository / "refs" / "main";
  std::error_code error;
  if (!fs::exists(reference, error)) return std::nullopt;
  std::string commit = read_text_file(reference, kMaxReferenceBytes);
  commit.erase(commit.find_last_not_of(" \r\n") + 1);
  if (!is_hub_word(commit)) return std::nullopt;
  fs::path folder = repository / "snapshots" / commit;
  if (!name.subfolder.empty()) folder = path_inside(folder, name.subfolder);
  if (!fs::is_directory(folder, error)) return std::nullopt;
  return folder;
}

}  // namespace

fs::path hub_cache_folder() {
  for (const auto& [name, suffix] : kCacheVariables) {
    std::optional<std::string> folder = environment_variable(name);
    if (!folder) continue;
    // No shell expands the tilde of a value from a Dockerfile or an env file.
    const auto home = environment_variable("HOME");
    if (home && (*folder == "~" || folder->starts_with("~/"))) folder->replace(0, 1, *home);
    return without_final_slash(folder->append(suffix));
  }
  fail("cannot find the Hugging Face cache: none of HF_HUB_CACHE, HF_HOME and HOME is set");
}

fs::path find_model_folder(std::string_view folder_or_hub_name) {
  fs::path folder(folder_or_hub_name);
  std::error_code error;
  const fs::file_status status = fs::status(folder, error);
  if (fs::is_directory(status)) return without_final_slash(folder);
  if (fs::exists(status)) fail("{} is a file; give the model's folder", folder_or_hub_name);
  if (!fs::status_known(status)) fail("cannot read {}: {}", folder_or_hub_name, error.message());

  const std::optional<HubName> name = parse_hub_name(folder_or_hub_name);
  const std::string missing =
      formatted("the model folder \"{}\" does not exist", folder_or_hub_name);
  if (!name) fail("{}", missing);
  try {
    if (const auto download = find_download(*name)) return without_final_slash(*download);
  } catch (const Error& failure) {
    fail("{}, and as a hub name: {}", missing, failure.what());
  }
  fail(
      "{}, and the Hugging Face cache {} has no model of that name; to download one, run "
      "`tokenmill pull {}`",
      missing, hub_cache_folder().string(), folder_or_hub_name);
}

}  // namespace tokenmill
