#include "cli/hub/models.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/error.h"
#include "cli/console.h"
#include "cli/hub/cache.h"
#include "cli/hub/needed_files.h"
#include "cli/hub/remote.h"

namespace tokenmill::cli {
namespace {

namespace fs = std::filesystem;

fs::path model_folder(const RepositoryCache& cache, const std::string& commit,
                      const HubName& name) {
  return (cache.snapshot(commit) / name.prefix).parent_path();
}

struct CachedModel {
  fs::path folder;
  // False if it lacks a file that the hub may have: other tools fetch only what they need.
  bool surely_whole;
};

// Fails, with the reason, unless the cache holds enough to load the model.
CachedModel cached_model(const HubName& name, const std::vector<std::string>& files) {
  const RepositoryCache cache(name.repository);
  const auto commit = cache.main_commit();
  if (!commit || !fs::is_directory(model_folder(cache, *commit, name))) {
    fail("{} is not in the cache", name.text());
  }
  const fs::path folder = model_folder(cache, *commit, name);
  for (const std::string& file : files) {
    if (!fs::is_regular_file(folder / file)) fail("{}/{} is not in the cache", name.text(), file);
  }
  if (!files.empty()) return {.folder = folder, .surely_whole = true};

  FolderView view{.name = folder.string(), .files = {}, .open = [&](const std::string& file) {
                    return folder / file;
                  }};
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    view.files.insert(entry.path().lexically_relative(folder).generic_string());
  }
  const auto hub_lacks = [&](const std::string& file) {
    return cache.is_marked_absent(*commit, name.prefix + file);
  };
  return {.folder = folder,
          .surely_whole = std::ranges::all_of(needed_files(view).absent, hub_lacks)};
}

fs::path download_model(const HubName& name, const std::vector<std::string>& files) {
  const RepositoryCache cache(name.repository);
  Remote remote(name.repository);
  const auto remote_file = [&](const std::string& file) -> const RemoteFile& {
    return remote.files().at(name.prefix + file);
  };
  std::map<std::string, fs::path> blobs;
  FolderView view{.name = name.text(), .files = {}, .open = [&](const std::string& file) {
                    if (!blobs.contains(file)) {
                      blobs.emplace(file, cache.fetch_blob(remote, remote_file(file)));
                    }
                    return blobs.at(file);
                  }};
  for (const auto& [path, file] : remote.files()) {
    if (path.starts_with(name.prefix)) view.files.insert(path.substr(name.prefix.size()));
  }
  for (const std::string& file : files) {
    if (!view.files.contains(file)) fail("{} has no file {}", name.text(), file);
  }
  const NeededFiles needed =
      files.empty() ? needed_files(view) : NeededFiles{.present = files, .absent = {}};

  // Nothing shows in the snapshot until all of it is here, and no name leads to it until it shows.
  for (const std::string& file : needed.present) view.open(file);
  for (const std::string& file : needed.present) cache.link(remote.commit(), remote_file(file));
  for (const std::string& file : needed.absent)
    cache.mark_absent(remote.commit(), name.prefix + file);
  cache.set_main_commit(remote.commit());
  return model_folder(cache, remote.commit(), name);
}

}  // namespace

fs::path pull_model(const HubName& name, const std::vector<std::string>& files) {
  if (!hub_is_offline()) return download_model(name, files);
  try {
    return cached_model(name, files).folder;
  } catch (const Error& error) {
    fail("{}, and HF_HUB_OFFLINE forbids downloading", error.what());
  }
}

fs::path find_or_pull_model(const std::string& folder_or_hub_name) {
  fs::path path(folder_or_hub_name);
  if (fs::is_directory(path)) return path;
  if (fs::exists(path)) fail("{} is a file: name the model's folder", path.string());
  const auto name = HubName::parse(folder_or_hub_name);
  if (!name) fail("there is no folder \"{}\", and it is no hub name like org/model", path.string());

  std::optional<CachedModel> cached;
  try {
    cached = cached_model(*name, {});
    if (cached->surely_whole) return cached->folder;
  } catch (const Error&) {
    // Under a folder that exists, it is far more likely a slip than a name to send to the hub.
    if (fs::is_directory(*path.begin())) {
      fail("there is no folder \"{0}\"; if you meant the hub, run `tokenmill pull {0}` first",
           path.string());
    }
  }
  try {
    return pull_model(*name, {});
  } catch (const Error& error) {
    if (!cached) {
      fail("there is no folder \"{}\", and no such model could be downloaded: {}", path.string(),
           error.what());
    }
    print_note(
        formatted("Using the cached {}, which may lack files: {}", name->text(), error.what()));
    return cached->folder;
  }
}

}  // namespace tokenmill::cli
