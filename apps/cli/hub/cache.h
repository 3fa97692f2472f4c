#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cli/hub/remote.h"

namespace tokenmill::cli {

// One repository's part of the Hugging Face cache, laid out and locked as huggingface_hub does it.
class RepositoryCache {
 public:
  explicit RepositoryCache(const std::string& repository);

  std::optional<std::string> main_commit() const;
  std::filesystem::path snapshot(const std::string& commit) const;
  // Whether the commit is known to have no such file.
  bool is_marked_absent(const std::string& commit, const std::string& path) const;

  // Downloads the file's bytes if they are not here, and says where they lie.
  std::filesystem::path fetch_blob(Remote& remote, const RemoteFile& file) const;
  // Shows a fetched file in the commit's snapshot.
  void link(const std::string& commit, const RemoteFile& file) const;
  void mark_absent(const std::string& commit, const std::string& path) const;
  void set_main_commit(const std::string& commit) const;

 private:
  std::filesystem::path absence_mark(const std::string& commit, const std::string& path) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace tokenmill::cli
