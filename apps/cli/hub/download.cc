#include "cli/hub/download.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <memory>
#include <system_error>
#include <vector>

#include "base/os/shared_files.h"
#include "base/os/system_error.h"
#include "cli/console.h"
#include "cli/hub/name.h"
#include "cli/hub/progress.h"
#include "cli/hub/retries.h"

namespace tokenmill::cli {
namespace {

namespace fs = std::filesystem;

// The hash of the local bytes, of the kind that the hub gives for `file`.
std::string hash_of(const fs::path& path, const RemoteFile& file) {
  const bool by_git = file.hash.size() == kSha1Digits;
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free);
  if (!context || EVP_DigestInit(context.get(), by_git ? EVP_sha1() : EVP_sha256()) != 1) {
    fail("OpenSSL cannot hash {}", path.string());
  }
  if (by_git) {
    const std::string header = formatted("blob {}", file.size) + '\0';
    EVP_DigestUpdate(context.get(), header.data(), header.size());
  }
  std::ifstream input(path, std::ios::binary);
  std::vector<char> buffer(size_t{1} << 18);
  while (input.read(buffer.data(), std::ssize(buffer)).gcount() > 0) {
    EVP_DigestUpdate(context.get(), buffer.data(), input.gcount());
  }
  if (!input.eof()) fail("cannot read {}", path.string());

  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  EVP_DigestFinal(context.get(), digest.data(), &length);
  std::string hash;
  for (unsigned i = 0; i < length; ++i) hash += formatted("{:02x}", digest[i]);
  return hash;
}

bool holds(const fs::path& path, const RemoteFile& file) {
  return fs::exists(path) && fs::file_size(path) == file.size && hash_of(path, file) == file.hash;
}

// Before the disk fills, which would harm other programs too. Some file systems give no figures.
void require_space(const RemoteFile& file, uint64_t bytes, const fs::path& folder) {
  std::error_code unknown;
  const fs::space_info space = fs::space(folder, unknown);
  if (unknown || space.capacity == 0 || bytes <= space.available) return;
  fail("too little disk space: {} needs {} more, and {} has {} free", file.path,
       readable_size(bytes), folder.string(), readable_size(space.available));
}

// One request for the bytes that `partial` lacks.
void append_rest(Remote& remote, const RemoteFile& file, const fs::path& partial) {
  std::ofstream output(partial, std::ios::binary | std::ios::app);
  const auto check_output = [&] {
    if (output.flush()) return;
    fail_to("write", partial, errno);
  };
  check_output();
  uint64_t size = fs::file_size(partial);
  if (size >= file.size) return;
  require_space(file, file.size - size, partial.parent_path());

  Progress progress(file.path, size, file.size);
  remote.download(file, size, [&](uint64_t position, std::string_view bytes) {
    if (position != size) fs::resize_file(partial, position);  // the server ignored the range
    size = position + bytes.size();
    if (size > file.size) {
      fs::remove(partial);
      fail("the server sends more than the {} bytes that {} should have", file.size, file.path);
    }
    output << bytes;
    check_output();
    progress.update(size);
  });
  if (size < file.size) {
    throw HttpError(formatted("{} broke off after {} of {} bytes", file.path, size, file.size),
                    HttpError::kBrokenOff);
  }
}

// Goes on after a passing failure, for as long as the tries get further.
void append_with_retries(Remote& remote, const RemoteFile& file, const fs::path& partial) {
  uint64_t furthest = 0;
  for (Retries retries;;) {
    try {
      append_rest(remote, file, partial);
      return;
    } catch (const HttpError& error) {
      if (error.status() == Retries::kRangeNotSatisfiable) fs::resize_file(partial, 0);
      if (fs::file_size(partial) > furthest) retries = {};
      furthest = std::max<uint64_t>(furthest, fs::file_size(partial));
      if (!retries.pause_after(error)) throw;
    }
  }
}

}  // namespace

void download_blob(Remote& remote, const RemoteFile& file, const fs::path& blob) {
  if (holds(blob, file)) return;
  fs::remove(blob);
  const fs::path partial = fs::path(blob) += ".incomplete";
  // When a resumed file is wrong, the old bytes may be to blame, so it gets a fresh start.
  for (bool resumed = fs::exists(partial);; resumed = false) {
    append_with_retries(remote, file, partial);
    if (holds(partial, file)) break;
    fs::remove(partial);
    if (!resumed) fail("{} arrived damaged: its hash is not {}", file.path, file.hash);
  }
  rename_durably(partial, blob);
}

}  // namespace tokenmill::cli
