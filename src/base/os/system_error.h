#pragma once

#include <filesystem>
#include <string_view>

namespace tokenmill {

// Fails with "cannot VERB PATH" and the meaning of `code`, which is a value of errno.
[[noreturn]] void fail_to(std::string_view verb, const std::filesystem::path& path, int code);

}  // namespace tokenmill
