#pragma once

#include <filesystem>

#include "cli/hub/remote.h"

namespace tokenmill::cli {

// Makes `blob` hold the file, and leaves it be if it does. The bytes gather in "<blob>.incomplete",
// which a later call resumes, and are renamed only once their size and hash are right.
void download_blob(Remote& remote, const RemoteFile& file, const std::filesystem::path& blob);

}  // namespace tokenmill::cli
