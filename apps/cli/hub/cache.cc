#include "cli/hub/cache.h"

#include <tokenmill.h>

#include <cerrno>
#include <fstream>
#include <random>
#include <string_view>

#include "base/files.h"
#include "base/os/shared_files.h"
#include "base/os/system_error.h"
#include "base/strings.h"
#include "cli/console.h"
#include "cli/hub/download.h"
#include "cli/hub/name.h"

namespace tokenmill::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxRefBytes = 1024;

void write_file(const fs::path& path, std::string_view text) {
  fs::create_directories(path.parent_path());
  if (!(std::ofstream(path, std::ios::binary) << text << std::flush)) {
    const int code = errno;
    fs::remove(path);
    fail_to("write", path, code);
  }
}

// A name to make something under before renaming it into place, which no other process picks.
std::string scratch_name() { return formatted(".tokenmill-{:08x}", std::random_device()()); }

}  // namespace

RepositoryCache::RepositoryCache(const std::string& repository) {
  std::string name = "models--" + repository;
  name.replace(name.find('/'), 1, "--");
  const fs::path root(Tokenmill::GetHubCacheFolder().p_);
  folder_ = root / name;
  locks_ = root / ".locks" / name;
}

std::optional<std::string> RepositoryCache::main_commit() const {
  const fs::path ref = folder_ / "refs" / "main";
  if (!fs::exists(ref)) return std::nullopt;
  std::string commit(trimmed(read_text_file(ref, kMaxRefBytes)));
  if (!is_plain_path(commit)) return std::nullopt;
  return commit;
}

fs::path RepositoryCache::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

bool RepositoryCache::is_marked_absent(const std::string& commit, const std::string& path) const {
  return fs::exists(absence_mark(commit, path));
}

fs::path RepositoryCache::fetch_blob(Remote& remote, const RemoteFile& file) const {
  if (!is_hash(file.hash, kSha1Digits) && !is_hash(file.hash, kSha256Digits)) {
    fail("the hub gives no hash for {}: if the model is gated, set HF_TOKEN", file.path);
  }
  fs::create_directories(folder_ / "blobs");
  fs::create_directories(locks_);
  FileLock lock(locks_ / (file.hash + ".lock"));
  if (!lock.try_lock()) {
    print_note(formatted("Waiting for another process that is downloading {}", file.path));
    lock.lock();
  }
  fs::path blob = folder_ / "blobs" / file.hash;
  download_blob(remote, file, blob);
  return blob;
}

void RepositoryCache::link(const std::string& commit, const RemoteFile& file) const {
  const fs::path place = snapshot(commit) / file.path;
  const fs::path target = (folder_ / "blobs" / file.hash).lexically_relative(place.parent_path());
  if (fs::is_symlink(place) && fs::read_symlink(place) == target) return;
  fs::create_directories(place.parent_path());
  const fs::path scratch = folder_ / scratch_name();
  fs::create_symlink(target, scratch);
  fs::rename(scratch, place);
}

void RepositoryCache::mark_absent(const std::string& commit, const std::string& path) const {
  if (!is_marked_absent(commit, path)) write_file(absence_mark(commit, path), "");
}

void RepositoryCache::set_main_commit(const std::string& commit) const {
  if (main_commit() == commit) return;
  const fs::path scratch = folder_ / scratch_name();
  write_file(scratch, commit);
  fs::create_directories(folder_ / "refs");
  rename_durably(scratch, folder_ / "refs" / "main");
}

fs::path RepositoryCache::absence_mark(const std::string& commit, const std::string& path) const {
  return folder_ / ".no_exist" / commit / path;
}

}  // namespace tokenmill::cli
