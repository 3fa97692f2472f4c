#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "cli/hub/http.h"

namespace tokenmill::cli {

struct RemoteFile {
  std::string path;  // from the repository's root
  uint64_t size = 0;
  // SHA-256 for a large file, else Git's SHA-1. Unchecked: a gated model's are masked.
  std::string hash;
};

// The main branch of a repository on the hub, as it stood when this was made.
class Remote {
 public:
  explicit Remote(std::string repository);

  const std::string& commit() const { return commit_; }
  // By path. Those whose paths could lead out of a folder are left out.
  const std::map<std::string, RemoteFile>& files() const { return files_; }

  void download(const RemoteFile& file, uint64_t first_byte,
                std::function<void(uint64_t position, std::string_view bytes)> receive);

 private:
  void get(HttpRequest request);
  std::string get_text(const std::string& url);
  void read_commit();
  void read_files();

  std::string repository_;
  std::string endpoint_;
  std::string token_;
  HttpClient http_;
  std::string commit_;
  std::map<std::string, RemoteFile> files_;
};

// Whether HF_HUB_OFFLINE forbids using the network.
bool hub_is_offline();

}  // namespace tokenmill::cli
