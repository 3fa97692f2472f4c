#pragma once

#include <filesystem>
#include <string_view>

namespace tokenmill {

// Whether the file lies in `folder` or below it, once the links in both are followed.
bool really_inside(const std::filesystem::path& file, const std::filesystem::path& folder);

// For a file with no format of its own, in whose place a link could put any file of the machine.
// Fails if it leads out of `folder`, unless to a cache's blob or to a file with `mark` in its name.
void check_link(const std::filesystem::path& file, const std::filesystem::path& folder,
                std::string_view mark);

}  // namespace tokenmill
